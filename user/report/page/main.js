// The frame of the page: its heading, the filters, and which view is showing.

/** @type {{id: string, name: string, draw: (part: Part) => HTMLElement}[]} */
const VIEWS = [
  { id: "summary", name: "Summary", draw: summaryView },
  { id: "source", name: "Source", draw: sourceView },
  { id: "lines", name: "Lines", draw: linesView },
  { id: "functions", name: "Functions", draw: functionsView },
  { id: "flames", name: "Flame graphs", draw: flamesView },
  { id: "timeline", name: "Timeline", draw: timelineView },
  { id: "operations", name: operationsTitle(), draw: operationsView },
  { id: "heap", name: "Heap", draw: heapView },
]
  .filter(({ id }) => (id === "heap" ? profile.heap : !profile.heap_only))
  .filter(({ id }) => id !== "operations" || operations.length);

/** These mean nothing under another filter. */
const POSITION_SETTINGS = ["zoom", "scroll", "focus"];
const RESIZE_PAUSE_MS = 200;

/** @type {Map<string, SettingValues>} how each view was left, which is where its tab leads */
const leftViews = new Map();
const tabs = VIEWS.map(({ id, name }) => link(() => address.of(id, leftViews.get(id)), {}, name));
const notices = element("div");
const filters = new Filters(() => {
  for (const key of POSITION_SETTINGS) address.set(key, "");
  showView();
});

function rememberView() {
  // The graph of one line is a detour: its tab leads back to all stacks.
  const isDetour = address.view === "flames" && address.get("line");
  if (!isDetour) leftViews.set(address.view, { ...address.own(), focus: "" });
  refreshLinks(tabs);
}

/** @param {Part} part */
function showNotices(part) {
  const lost = Object.values(profile.trust.lost).reduce((sum, count) => sum + count, 0);
  const sentences = [
    ...profile.trust.notes,
    lost > 0 &&
      `${counted(lost, "event")} could not be recorded in full: see the end of the summary.`,
  ];
  // The summary always has the notes. Elsewhere a reader who knows them may want the room.
  const mayHide = address.view !== VIEWS[0].id;
  const hide = button("Hide notes", () => {
    address.set("notes", "hidden");
    showNotices(part);
  });
  const notes = mayHide && address.get("notes") ? [] : sentences.filter(Boolean);
  fill(notices, [
    part !== wholeRun && filterNotice(part),
    ...notes.map((note, i) => element("p", { class: "notice" }, note, mayHide && !i && hide)),
  ]);
}

function showView() {
  const view = VIEWS.find(({ id }) => id === address.view) ?? VIEWS[0];
  address.view = view.id;
  if (filters.follow()) {
    for (const left of leftViews.values()) for (const key of POSITION_SETTINGS) delete left[key];
  }
  showNotices(filters.part);
  tabs.forEach((tab, i) => tab.setAttribute("aria-current", VIEWS[i] === view ? "page" : "false"));
  // Emptied first, so that nothing of the old view is noted in the new address.
  fill(stage, []);
  fill(stage, [view.draw(filters.part)]);
  restorePosition();
  rememberView();
}

function pageHeader() {
  const started = new Date(1000 * data.started);
  const facts = [
    !profile.heap_only &&
      `${formatSeconds(data.elapsed)}${profile.mode === "attach" ? " attached" : ""}`,
    profile.environment.python,
    counted(profile.processes.length || (profile.heap?.processes ?? 0), "process", "processes"),
    !profile.heap_only && counted(profile.threads.length, "thread"),
    started.getTime() > 0 &&
      started.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" }),
  ];
  return element(
    "header",
    {},
    element(
      "div",
      { class: "title" },
      element(
        "div",
        {},
        element("h1", { title: data.command }, data.command),
        element(
          "span",
          { class: "faint" },
          facts.filter(Boolean).join(" · "),
          profile.ending && " · ",
          profile.ending && endingMark(profile.ending),
        ),
      ),
      themeButton(address),
    ),
    element(
      "div",
      { class: "controls" },
      element("nav", { "aria-label": "Views" }, ...tabs),
      element("div", { class: "filters" }, ...filters.controls),
    ),
  );
}

address.onChange = (/** @type {string} */ key) => {
  rememberView();
  if (LASTING_SETTINGS.includes(key)) refreshLinks(stage.querySelectorAll("a"));
};
addEventListener("hashchange", () => {
  // A theme is the reader's taste, and Back does not undo it.
  const theme = address.get("theme");
  address.read();
  if (theme) address.set("theme", theme);
  showView();
});
let resizeTimer = 0;
addEventListener("resize", () => {
  clearTimeout(resizeTimer);
  // Only the source's columns depend on the width.
  resizeTimer = setTimeout(() => address.view === "source" && showView(), RESIZE_PAUSE_MS);
});
append(document.body, [pageHeader(), element("div", { class: "content" }, notices, stage)]);
showView();
