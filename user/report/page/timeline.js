// The timeline: the footprint, and a lane for each thread. Below it, the threads' totals.

/** In the order of a slice's values. */
const ACTIVITIES = [
  { name: "Python", ink: "python" },
  { name: "Native", ink: "native" },
  { name: "Kernel", ink: "system" },
  { name: "Waiting", ink: "waiting" },
  { name: "GIL", ink: "gil" },
  { name: "GC", ink: "gc" },
];
/** Indexes of those, from the bottom of a lane to its top. */
const LANE_ORDER = [0, 1, 2, 5, 4, 3];
const TIMELINE_PAGE_LANES = 40;
const TIMELINE_STACK_FRAMES = 6;
const TIMELINE_TICKS = 8;
/** The last position, as a share of the run. */
const TIMELINE_END = 0.99999;

/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {number} steps how many slices span the run
 * @property {string} [owner] the process, where there are several
 * @property {Element} picture
 * @property {boolean} [isIdle] whether it has only waiting to show
 * @property {(step: number) => string} describe
 * @property {(step: number) => (() => void) | null} [source]
 */

/**
 * @param {Part} part
 * @returns {Lane}
 */
function footprintLane(part) {
  const sizes = data.footprint.map(([, mb]) => mb);
  const mark = sizeMark("n_peak_mb", profile.totals);
  const kind = data.hasMemory ? "Footprint" : "Resident memory";
  const scope = part === wholeRun ? "" : " of the whole run";
  return {
    name: `${kind}${scope}, up to ${markedSize("n_peak_mb", profile.totals)}`,
    steps: sizes.length,
    picture: areaChart(sizes, "footprint"),
    describe: (step) => `${kind} ${mark}${formatSize(sizes[step])}`,
  };
}

/** @param {Thread} thread */
function isIdle(thread) {
  return !sumOf(thread, [...CPU_FIELDS, "gil_wait_sec"]);
}

/**
 * @param {Thread} thread
 * @returns {Lane}
 */
function threadLane(thread) {
  const { slices = [], first_slice: first = 0 } = thread;
  const seconds = (/** @type {Slice} */ slice, /** @type {number[]} */ activities) =>
    activities.reduce((sum, activity) => sum + (slice[activity] ?? 0), 0);
  // A row that stands for many threads has more than a slice's length in it.
  const whole = (/** @type {Slice} */ slice) =>
    Math.max(seconds(slice, LANE_ORDER), profile.slice_sec);
  const layers = LANE_ORDER.map((activity, layer) => {
    const below = LANE_ORDER.slice(0, layer + 1);
    const heights = slices.map((slice) => seconds(slice, below) / whole(slice));
    return staircase(heights, ACTIVITIES[activity].ink, first);
  });
  const stackAt = (/** @type {number} */ step) => profile.stacks[slices[step - first]?.[6] ?? -1];
  const steps = data.elapsed / profile.slice_sec;
  return {
    name: threadName(thread),
    owner: profile.processes.length > 1 ? processName(profile.processes[thread.process]) : "",
    isIdle: isIdle(thread),
    steps,
    picture: stretchedPicture("states", steps, layers.reverse()),
    describe(step) {
      const slice = slices[step - first];
      if (!slice) return "Not running then";
      const shares = ACTIVITIES.map(({ name }, activity) => {
        const share = seconds(slice, [activity]) / whole(slice);
        return share >= NOTABLE_SHARE && `${name} ${formatShare(share)}`;
      });
      const frames = (stackAt(step)?.frames ?? []).slice(-TIMELINE_STACK_FRAMES).reverse();
      return [
        shares.filter(Boolean).join(", ") || "Nothing was sampled",
        ...frames.map(
          (frame, i) => `${i ? "from" : "mostly in"} ${frameLabel(profile.frames[frame], true)}`,
        ),
      ].join("\n");
    },
    source(step) {
      const [row] = stackAt(step) ? chargedRows(stackAt(step)) : [];
      return sourceOpener(row && { file: row.file.path, line: row.line });
    },
  };
}

function timeAxis() {
  const rough = data.elapsed / TIMELINE_TICKS;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const axis = element("div", { class: "axis", "aria-hidden": "true" });
  for (let tick = 0; tick * step < 0.96 * data.elapsed; tick++) {
    const label = element("span", {}, tick ? formatSeconds(tick * step) : "0");
    label.style.left = `${(100 * tick * step) / data.elapsed}%`;
    axis.append(label);
  }
  return axis;
}

/** Lanes with one cursor, which the pointer and the arrow keys move. */
class Timeline {
  constructor() {
    this.position = Math.min(Math.max(Number(address.get("at")) || 0, 0), TIMELINE_END);
    this.readout = element(
      "output",
      { class: "readout" },
      "Point at a lane, or use the arrow keys.",
    );
    this.element = element("div", { class: "lanes" }, element("span"), timeAxis());
  }

  /** @param {Lane} lane */
  add(lane) {
    const track = element(
      "div",
      { class: "track", tabindex: 0, role: "img", "aria-label": lane.name },
      lane.picture,
    );
    track.classList.toggle("idle", Boolean(lane.isIdle));
    const step = () => Math.floor(this.position * lane.steps);
    /** @param {number} position */
    const moveTo = (position) => {
      this.position = Math.min(Math.max(position, 0), TIMELINE_END);
      this.element.style.setProperty("--cursor", `${100 * this.position}%`);
      return `At ${formatSeconds(this.position * data.elapsed)}: ${lane.describe(step())}`;
    };
    /** @param {number} position */
    const read = (position) => {
      fill(this.readout, [moveTo(position).replaceAll("\n", " · ")]);
      address.set("at", this.position.toFixed(5));
    };
    addTooltip(track, (event) => {
      const { left, width } = track.getBoundingClientRect();
      return moveTo((event.clientX - left) / width);
    });
    track.addEventListener("focus", () => read(this.position));
    track.addEventListener("click", () => read(this.position));
    track.addEventListener("dblclick", () => lane.source?.(step())?.());
    track.addEventListener("keydown", (event) => {
      if (event.altKey || event.ctrlKey || event.metaKey) return;
      const tracks = [...this.element.querySelectorAll("div[tabindex]")];
      const stride = event.shiftKey ? 10 : 1;
      const across = { ArrowLeft: -stride, ArrowRight: stride }[event.key];
      const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (across) read((step() + across + 0.5) / lane.steps);
      else if (down) /** @type {HTMLElement} */ (tracks[tracks.indexOf(track) + down])?.focus();
      else if (["s", "S", "Enter"].includes(event.key)) lane.source?.(step())?.();
      else return;
      event.preventDefault();
    });
    const owner = lane.owner && element("small", { class: "name faint" }, lane.owner);
    const title = [lane.name, lane.owner].filter(Boolean).join("\n");
    append(this.element, [element("span", { class: "name", title }, lane.name, owner), track]);
  }
}

/**
 * Which line a worker's time belongs to is inferred, but not that it is the worker's.
 * @param {Figures} figures of a thread or process
 */
function measuredFigures(figures) {
  return { ...figures, inferred_sec: 0 };
}

function taskColumns() {
  const { cpu, wait, gil, blocks, gc, peak, held, allocated, copied } = COLUMNS;
  return [cpu, CPU_SHARE_COLUMN, wait, gil, blocks, gc, peak, held, allocated, copied];
}

/** @param {Part} part */
function threadTable(part) {
  /** @type {TextColumn<Part["threads"][number]>[]} */
  const labels = [
    plainLabel("Thread", "place", ({ thread }) => threadName(thread)),
    plainLabel("Process", "excerpt", ({ thread }) =>
      processName(profile.processes[thread.process]),
    ),
  ];
  const rows = part.threads.map(({ thread, figures }) => ({
    thread,
    figures: measuredFigures(figures),
  }));
  return new SortableTable({ name: "threads", rows, labels, columns: taskColumns(), part }).element;
}

/** @param {Part} part */
function processPanel(part) {
  if (part !== wholeRun || profile.processes.length < 2) return null;
  const rows = profile.processes.map((process) => ({ process, figures: measuredFigures(process) }));
  /** @type {TextColumn<(typeof rows)[number]>[]} */
  const labels = [plainLabel("Process", "excerpt", ({ process }) => processName(process))];
  if (profile.processes.some((process) => process.ending)) {
    labels.push({
      heading: "Ending",
      className: "place",
      text: ({ process }) => process.ending?.text ?? "",
      content: ({ process }) => [process.ending && endingMark(process.ending)],
    });
  }
  const table = new SortableTable({
    name: "processes",
    rows,
    labels,
    columns: taskColumns(),
    part,
  });
  return titledPanel("Processes", table.element);
}

/** @param {Part} part */
function timelineView(part) {
  const timeline = new Timeline();
  if (data.footprint.length) timeline.add(footprintLane(part));
  const waiting = part.threads
    .map(({ thread }) => thread)
    .filter((thread) => profile.slice_sec > 0 && thread.slices?.length)
    .sort((a, b) => Number(isIdle(a)) - Number(isIdle(b)));
  const hasLanes = waiting.length > 0;
  let shown = 0;
  const addLanes = (/** @type {number} */ count) => {
    for (const thread of waiting.splice(0, count)) timeline.add(threadLane(thread));
    shown += count;
    address.set("lanes", shown > TIMELINE_PAGE_LANES ? `${shown}` : "");
    more.hidden = !waiting.length;
    more.textContent = `Show more (${counted(waiting.length, "thread")} left)`;
  };
  const more = button("", () => addLanes(TIMELINE_PAGE_LANES));
  addLanes(Math.max(address.index("lanes"), TIMELINE_PAGE_LANES));
  const remark = hasLanes
    ? `Each slice is ${formatSeconds(profile.slice_sec)}. A double click or S shows its source.`
    : "This profile has no timeline for these threads.";
  return element(
    "div",
    { class: "stack" },
    element(
      "section",
      { class: "panel" },
      element(
        "div",
        { class: "toolbar" },
        element("h2", {}, "Over the run"),
        element("span", { class: "spacer" }),
        ...LANE_ORDER.map((i) => hasLanes && legendKey(ACTIVITIES[i].name, ACTIVITIES[i].ink)),
      ),
      part.operation &&
        element(
          "p",
          { class: "notice" },
          "These threads worked for it. Their lanes show all that they did.",
        ),
      timeline.readout,
      timeline.element,
      more,
      element("p", { class: "faint" }, remark),
    ),
    processPanel(part),
    titledPanel("Threads", threadTable(part)),
  );
}
