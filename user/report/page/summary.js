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
  const outside = CPU_SHARE_COLUMN.value(part.outside, part);
  const idle = { name: "Idle", ink: "waiting", value: part.totals.idle_sec ?? 0 };
  const portions = [...cpuPortions(part.totals), idle];
  return card(
    "Time",
    formatSeconds(sumOf(part.totals, CPU_FIELDS)),
    `on a CPU, in a run of ${formatSeconds(data.elapsed)}`,
    stackedBar(portions, whole),
    figureList(
      portions.map(({ name, ink, value }) => [legendKey(name, ink), formatSeconds(value)]),
    ),
    outside >= NOTABLE_SHARE &&
      element(
        "p",
        { class: "faint" },
        `${formatShare(outside)} of the CPU time had no frame in scope.`,
      ),
  );
}

/** @param {Part} part */
function residentCard(part) {
  if (!profile.resident || part !== wholeRun) return null;
  const { start_mb: start, peak_mb: peak, end_mb: end, shared_mb: shared } = profile.resident;
  /** @type {[Child, string][]} */
  const pairs = [["At the end", formatSize(end)]];
  if (profile.mode === "attach") pairs.unshift(["At the start", formatSize(start)]);
  if (shared >= 1) pairs.push(["Shared memory, besides", formatSize(shared)]);
  return card("In RAM", formatSize(peak), "at the most, by the kernel's count", figureList(pairs));
}

function unattributedRemark() {
  const { at_peak_mb: atPeak = 0, held_mb: held = 0 } = profile.unattributed ?? {};
  const sizes = [
    atPeak >= 1 && `~${formatSize(atPeak)} of the peak`,
    held >= 1 && `~${formatSize(held)} of what is held`,
  ].filter(Boolean);
  if (!sizes.length) return null;
  return element(
    "p",
    { class: "faint" },
    `No line for ${sizes.join(" and ")}: in RAM, but in no block seen.`,
  );
}

/** @param {Part} part */
function memoryCard(part) {
  if (!data.hasMemory && !part.totals.n_peak_mb) return null;
  const sizes = data.footprint.map(([, mb]) => mb);
  const copies = profile.trust.from_user_space ? {} : { Copied: "copy_mb" };
  const others = {
    ...(part.totals.untouched_mb >= 1 && { "Never touched": "untouched_mb" }),
    Held: "held_mb",
    Allocated: "n_malloc_mb",
    ...copies,
  };
  const sinceAttach = profile.mode === "attach" ? ", of what came since attaching" : "";
  return card(
    "Memory",
    markedSize("n_peak_mb", part.totals),
    data.hasMemory ? `at the peak${sinceAttach}` : "resident at the peak",
    part === wholeRun && areaChart(sizes, "overview"),
    data.hasMemory &&
      figureList(
        Object.entries(others).map(([name, field]) => [
          name,
          markedSize(field, part.totals) + errorInWords(field, part.totals),
        ]),
      ),
    part.outside.n_peak_mb >= 1 &&
      element(
        "p",
        { class: "faint" },
        `A peak of ${markedSize("n_peak_mb", part.outside)} had no frame in scope.`,
      ),
    part === wholeRun && unattributedRemark(),
  );
}

/** @param {Part} part */
function waitCard(part) {
  const { wait_sec: wait = 0, gil_wait_sec: gil = 0, await_sec: awaited = 0 } = part.totals;
  if (!wait && !awaited) return null;
  const portions = [
    { name: "For the GIL", ink: "gil", value: gil },
    {
      name: gil ? "Any other cause" : "Any cause",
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
  const value = (/** @type {Row} */ row) =>
    columns[0].rank?.(row.figures) ?? columns[0].value(row.figures, part);
  const rows = part.lines.filter((row) => value(row) > least);
  if (!rows.length) return null;
  const slight = mostOf(rows, value) / 50;
  const top = heaviestFirst(
    rows.filter((row) => value(row) >= slight),
    value,
  ).slice(0, SUMMARY_ROWS);
  const name = title.toLowerCase().replaceAll(" ", "-");
  return titledPanel(title, rowTable(name, top, CODE_LABEL, columns, part).element);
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
  const { cpu, wait, gil, tasks, gpu } = COLUMNS;
  const { peak, untouched, history, held, allocated, copiedOnWrite, shared, copyRate } = COLUMNS;
  const isWhole = part === wholeRun;
  const bySize = [peak, untouched, history, held, allocated];
  return element(
    "div",
    { class: "stack" },
    element(
      "div",
      { class: "cards" },
      timeCard(part),
      residentCard(part),
      memoryCard(part),
      waitCard(part),
      gpuCard(part),
    ),
    isWhole && findingsPanel(part),
    ...operationPanels(part),
    isWhole && stallsPanel(part),
    topLinesPanel("Hottest lines", [cpu, CPU_SHARE_COLUMN, ...CPU_PART_COLUMNS, gpu], 0, part),
    outsidePanel(part),
    topLinesPanel("Alive at the peak", [COLUMNS.atPeak, untouched], 1, part),
    topLinesPanel("Most memory", [...bySize, copiedOnWrite, shared, copyRate], NOTABLE_MB, part),
    topLinesPanel("Never touched", [untouched, peak], 1, part),
    topLinesPanel("Longest waits", [wait, gil], NOTABLE_WAIT_SEC, part),
    topLinesPanel("Longest awaits", [COLUMNS.await, tasks], NOTABLE_WAIT_SEC, part),
    // Under a filter, what is of the whole run comes after what was asked for.
    !isWhole && findingsPanel(part),
    !isWhole && stallsPanel(part),
    importsPanel(),
    trustPanel(),
  );
}
