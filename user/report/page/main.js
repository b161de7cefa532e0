// The frame of the page: its heading, the filters, and which view is showing.

/** @type {{id: string, name: string, draw: (part: Part, address: Address) => HTMLElement}[]} */
const VIEWS = [
  { id: "summary", name: "Summary", draw: summaryView },
  { id: "source", name: "Source", draw: sourceView },
  { id: "lines", name: "Lines", draw: linesView },
  { id: "functions", name: "Functions", draw: functionsView },
  { id: "flames", name: "Flame graphs", draw: flamesView },
  { id: "timeline", name: "Timeline", draw: timelineView },
];

const tabs = VIEWS.map((view) => element("a", { href: `${PAGE_ADDRESS}#${view.id}` }, view.name));
const notices = element("div");
const stage = element("main");
let shownPart = wholeRun;
/** @type {Map<string, HTMLElement>} views with no subject, so that a zoom or an order is kept */
const keptViews = new Map();

function showView() {
  const address = currentAddress();
  const view = VIEWS.find(({ id }) => id === address.view) ?? VIEWS[0];
  const drawn = (!address.file && keptViews.get(view.id)) || view.draw(shownPart, address);
  if (!address.file) keptViews.set(view.id, drawn);
  tabs.forEach((tab, i) => tab.setAttribute("aria-current", VIEWS[i] === view ? "page" : "false"));
  for (const tip of drawn.querySelectorAll(".tooltip")) tip.remove();
  fill(stage, [drawn]);

  // The link that led here has gone, and the keyboard's place with it.
  const file = stage.querySelector(".files [aria-current=true]");
  if (address.file && file instanceof HTMLElement) file.focus();
  const target = stage.querySelector("tr[aria-current]");
  target?.scrollIntoView({ block: "center" });
  target?.querySelector("button")?.focus();
}

/** @param {Part} part */
function showPart(part) {
  shownPart = part;
  keptViews.clear();
  const lost = Object.values(profile.trust.lost).reduce((sum, count) => sum + count, 0);
  const sentences = [
    ...profile.trust.notes,
    lost > 0 &&
      `${counted(lost, "event")} could not be recorded in full: see the end of the summary.`,
    part !== wholeRun &&
      `Only ${part.name}; percentages are shares of its time. The peaks, sparklines, leaks, task ` +
        "counts and native leaves of lines cannot be split by thread, and are left out." +
        (profile.trust.scope_widened
          ? " With the widened scope, line figures are estimates."
          : "") +
        (profile.totals.await_sec ? " Awaits are on each process's first thread." : ""),
  ];
  fill(
    notices,
    sentences.map((sentence) => sentence && element("p", { class: "notice" }, sentence)),
  );
  showView();
}

function filterControls() {
  const processes = element("select", { id: "process", "aria-label": "Process" });
  const threads = element("select", { id: "thread", "aria-label": "Thread" });
  const option = (/** @type {string} */ name, /** @type {number} */ value) =>
    element("option", { value }, name);
  const isInProcess = (/** @type {Thread} */ thread) =>
    processes.value === "-1" || thread.process === Number(processes.value);
  const listThreads = () =>
    fill(threads, [
      option("All threads", -1),
      ...profile.threads.map((thread, i) => isInProcess(thread) && option(threadName(thread), i)),
    ]);
  const apply = () => {
    const process = profile.processes[Number(processes.value)];
    const thread = profile.threads[Number(threads.value)];
    if (thread) showPart(partOf(`thread ${threadName(thread)}`, [thread], thread));
    else if (!process || profile.processes.length === 1) showPart(wholeRun);
    else showPart(partOf(`process ${process.pid}`, profile.threads.filter(isInProcess), process));
  };
  fill(processes, [
    option("All processes", -1),
    ...profile.processes.map((process, i) => option(processName(process), i)),
  ]);
  listThreads();
  processes.addEventListener("change", () => listThreads() && apply());
  threads.addEventListener("change", apply);
  processes.disabled = threads.disabled = !profile.stacks.length;
  return [processes, threads];
}

function pageHeader() {
  const started = new Date(1000 * data.started);
  const facts = [
    `${formatSeconds(data.elapsed)}${profile.mode === "attach" ? " attached" : ""}`,
    profile.environment.python,
    counted(profile.processes.length, "process", "processes"),
    counted(profile.threads.length, "thread"),
    started.getTime() > 0 &&
      started.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" }),
  ];
  return element(
    "header",
    {},
    element(
      "div",
      { class: "title" },
      element("h1", { title: data.command }, data.command),
      element("span", { class: "faint" }, facts.filter(Boolean).join(" · ")),
    ),
    element(
      "div",
      { class: "controls" },
      element("nav", { "aria-label": "Views" }, ...tabs),
      element("span", { class: "spacer" }),
      ...filterControls(),
      themeButton(),
    ),
  );
}

/** @param {KeyboardEvent} event */
function takeShortcut(event) {
  const isTyping =
    event.target instanceof Element && event.target.matches("[type=search], select, textarea");
  if (isTyping || event.altKey || event.ctrlKey || event.metaKey) return;
  const tab = tabs[Number(event.key) - 1];
  const search = stage.querySelector("input[type=search]");
  if (tab) {
    tab.focus();
    tab.click();
  } else if (event.key === "/" && search instanceof HTMLElement) {
    search.focus();
    event.preventDefault();
  }
}

append(document.body, [pageHeader(), element("div", { class: "content" }, notices, stage)]);
addEventListener("hashchange", showView);
addEventListener("keydown", takeShortcut);
showPart(wholeRun);
