// The first view: the run in a few figures, the findings, the heaviest rows and how far to trust it.

const SUMMARY_ROWS = 8;
const NOTABLE_IMPORT_SEC = Math.max(0.02, 0.05 * data.elapsed);

/**
 * @param {string} title
 * @param {Child[]} contents
 */
function titledPanel(title, ...contents) {
  return element("section", { class: "panel" }, element("h2", {}, title), ...contents);
}

/**
 * @param {string} title
 * @param {string} figure
 * @param {string} caption
 * @param {Child[]} contents
 */
function card(title, figure, caption, ...contents) {
  const headline = element("p", { class: "faint" }, element("strong", {}, figure), ` ${caption}`);
  return titledPanel(title, headline, ...contents);
}

/** @param {Part} part */
function timeCard(part) {
  const whole = sumOf(part.totals, TIME_FIELDS);
  const outside = timeShare(part.outside, TIME_FIELDS, part);
  return card(
    "Time",
    formatSeconds(sumOf(part.totals, CPU_FIELDS)),
    `on a CPU, in a run of ${formatSeconds(data.elapsed)}`,
    timeBar(part.totals, whole),
    figureList(
      timePortions(part.totals).map(({ name, ink, value }) => [
        legendKey(name, ink),
        formatSeconds(value),
      ]),
    ),
    outside >= NOTABLE_SHARE &&
      element("p", { class: "faint" }, `${formatShare(outside)} had no frame in scope.`),
  );
}

/** @param {Part} part */
function memoryCard(part) {
  if (!data.hasMemory && !part.totals.n_peak_mb) return null;
  const sizes = data.footprint.map(([, mb]) => mb);
  const others = { Held: "held_mb", Allocated: "n_malloc_mb", Copied: "copy_mb" };
  return card(
    "Memory",
    markedSize("n_peak_mb", part.totals),
    profile.trust.from_user_space ? "resident at the peak" : "at the peak",
    part === wholeRun && areaChart(sizes, "overview"),
    data.hasMemory &&
      figureList(
        Object.entries(others).map(([name, field]) => [name, markedSize(field, part.totals)]),
      ),
    part.outside.n_peak_mb >= 1 &&
      element(
        "p",
        { class: "faint" },
        `A peak of ${markedSize("n_peak_mb", part.outside)} had no frame in scope.`,
      ),
  );
}

/** @param {Part} part */
function waitCard(part) {
  const { wait_sec: wait = 0, gil_wait_sec: gil = 0, await_sec: awaited = 0 } = part.totals;
  if (!wait && !awaited) return null;
  const portions = [
    { name: "For the GIL", ink: "gil", value: gil },
    {
      name: gil ? "Sleep, I/O, locks, run queue" : "Any cause",
      ink: "waiting",
      value: Math.max(wait - gil, 0),
    },
  ].filter(({ value }) => value > 0);
  /** @type {[Child, string][]} */
  const pairs = portions.map(({ name, ink, value }) => [
    legendKey(name, ink),
    formatSeconds(value),
  ]);
  if (awaited) pairs.push(["Tasks suspended", formatSeconds(awaited)]);
  const caption = `off the CPU, over ${counted(part.threads.length, "thread")}`;
  return card(
    "Waiting",
    formatSeconds(wait),
    caption,
    stackedBar(portions, wait),
    figureList(pairs),
  );
}

/** @param {Part} part */
function gpuCard(part) {
  if (!data.hasGpu) return null;
  const busy = COLUMNS.gpu.value(part.totals);
  return card(
    "GPU",
    COLUMNS.gpu.text(busy),
    GPU_MARK ? "busy, other programs included" : "busy",
    stackedBar(
      [{ name: "Busy", ink: "gpu", value: part.totals.gpu_sec ?? 0 }],
      part.totals.gpu_observed_sec,
    ),
    figureList([["Peak memory", formatSize(part.totals.n_gpu_peak_memory_mb ?? 0)]]),
  );
}

/** @param {Part} part */
function findingsPanel(part) {
  if (!data.findings.length) return null;
  const items = data.findings.map((finding) => element("li", {}, ...withLinks(finding)));
  const title = part === wholeRun ? "Findings" : "Findings, of the whole run";
  return titledPanel(title, element("ul", { class: "findings" }, ...items));
}

/**
 * @param {string} title
 * @param {Column[]} columns the lines are chosen by the first
 * @param {number} least
 * @param {Part} part
 */
function topLinesPanel(title, columns, least, part) {
  const value = (/** @type {Row} */ row) => columns[0].value(row.figures, part);
  const rows = part.lines.filter((row) => value(row) > least);
  if (!rows.length) return null;
  const slight = mostOf(rows, value) / 50;
  const top = heaviestFirst(
    rows.filter((row) => value(row) >= slight),
    value,
  ).slice(0, SUMMARY_ROWS);
  return titledPanel(title, rowTable(top, CODE_LABEL, columns, part).element);
}

function importsPanel() {
  const slow = profile.imports.filter((module) => module.total_sec >= NOTABLE_IMPORT_SEC);
  if (!slow.length) return null;
  return titledPanel(
    "Slowest imports, of the whole run",
    figureList(
      slow.slice(0, SUMMARY_ROWS).map((each) => [each.module, formatSeconds(each.total_sec)]),
    ),
  );
}

function trustPanel() {
  const { kernel, machine, cpu, git_commit: commit, profiler } = profile.environment;
  const facts = [profiler, kernel && `Linux ${kernel}`, machine, cpu, commit && `commit ${commit}`];
  return titledPanel(
    "How far to trust it",
    ...data.trust.split("\n").map((paragraph) => element("p", {}, paragraph)),
    element("p", { class: "faint" }, facts.filter(Boolean).join(" · ")),
  );
}

/** @param {Part} part */
function summaryView(part) {
  const { time, python, native, system, cpu, wait, gil, tasks, gpu } = COLUMNS;
  const { peak, history, held, allocated, copyRate } = COLUMNS;
  const bySize = part === wholeRun ? [peak, history, held, allocated] : [allocated, held];
  return element(
    "div",
    { class: "stack" },
    element(
      "div",
      { class: "cards" },
      timeCard(part),
      memoryCard(part),
      waitCard(part),
      gpuCard(part),
    ),
    findingsPanel(part),
    topLinesPanel("Hottest lines", [time, python, native, system, cpu, gpu], 0, part),
    topLinesPanel("Most memory", [...bySize, copyRate], NOTABLE_MB, part),
    topLinesPanel("Longest waits", [wait, gil], NOTABLE_WAIT_SEC, part),
    topLinesPanel("Longest awaits", [COLUMNS.await, tasks], NOTABLE_WAIT_SEC, part),
    importsPanel(),
    trustPanel(),
  );
}
