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

/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {number} steps how many slices span the run
 * @property {Element} picture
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
  const kind = profile.trust.from_user_space ? "Resident memory" : "Footprint";
  const scope = part === wholeRun ? "" : " of the whole run";
  return {
    name: `${kind}${scope}, up to ${markedSize("n_peak_mb", profile.totals)}`,
    steps: sizes.length,
    picture: areaChart(sizes, "footprint"),
    describe: (step) => `${kind} ${mark}${formatSize(sizes[step])}`,
  };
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
      return row ? () => location.assign(addressOf("source", row.file, row.line)) : null;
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
    this.position = 0;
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
    const step = () => Math.floor(this.position * lane.steps);
    /** @param {number} position */
    const moveTo = (position) => {
      this.position = Math.min(Math.max(position, 0), 0.99999);
      this.element.style.setProperty("--cursor", `${100 * this.position}%`);
      return `At ${formatSeconds(this.position * data.elapsed)}: ${lane.describe(step())}`;
    };
    /** @param {number} position */
    const read = (position) => fill(this.readout, [moveTo(position).replaceAll("\n", " · ")]);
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
    append(this.element, [element("span", { class: "name", title: lane.name }, lane.name), track]);
  }
}

/** @param {Part} part */
function threadTable(part) {
  const rows = part.threads.map((thread) => ({
    figures: thread,
    labels: [threadName(thread), processName(profile.processes[thread.process])],
  }));
  /** @type {TextColumn<(typeof rows)[number]>[]} */
  const labels = ["Thread", "Process"].map((heading, index) => ({
    heading,
    className: index ? "excerpt" : "place",
    text: (row) => row.labels[index],
    content: (row) => [row.labels[index]],
  }));
  const { time, cpu, wait, gil, blocks, gc, peak, held, allocated, copied } = COLUMNS;
  const columns = [time, cpu, wait, gil, blocks, gc, peak, held, allocated, copied];
  return new SortableTable({ rows, labels, columns, part }).element;
}

/** @param {Part} part */
function timelineView(part) {
  const timeline = new Timeline();
  if (data.footprint.length) timeline.add(footprintLane(part));
  const waiting =
    profile.slice_sec > 0 ? part.threads.filter((thread) => thread.slices?.length) : [];
  const hasLanes = waiting.length > 0;
  const addLanes = () => {
    for (const thread of waiting.splice(0, TIMELINE_PAGE_LANES)) timeline.add(threadLane(thread));
    more.hidden = !waiting.length;
    more.textContent = `Show more (${counted(waiting.length, "thread")} left)`;
  };
  const more = button("", addLanes);
  addLanes();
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
      timeline.readout,
      timeline.element,
      more,
      element("p", { class: "faint" }, remark),
    ),
    titledPanel("Threads", threadTable(part)),
  );
}
