// The figures that a row can show. They are marked as in the text report.

/** A figure is marked as an estimate if more than this much of it was inferred. */
const ESTIMATED_SHARE = 0.05;
/** A smaller error does not reach the three digits of a size. */
const SAMPLED_SHARE = 0.001;
const NOTABLE_SHARE = 0.005;
const NOTABLE_MB = 0.5;
const NOTABLE_WAIT_SEC = Math.max(0.01 * data.elapsed, 0.001);

/**
 * One standard error of a size as a share of it, from the sampling of blocks: see
 * figures_error_mb() in profile/metrics.c. It is 0 for one that is exact to the digits shown.
 * @param {string} field
 * @param {Figures} figures
 */
function errorShare(field, figures) {
  const mb = figures[field] ?? 0;
  const ofPart = (/** @type {number} */ whole, error = 0) =>
    error * Math.sqrt(Math.min(ratio(mb, whole), 1));
  const allocated = ofPart(figures.n_malloc_mb, figures.malloc_error_mb);
  const held = ofPart(figures.held_mb, figures.held_error_mb);
  const peak = Math.max(allocated, held);
  const error = { n_malloc_mb: allocated, held_mb: held, n_peak_mb: peak, at_peak_mb: peak }[field];
  const share = Math.min(ratio(error ?? 0, mb), 1);
  return share >= SAMPLED_SHARE ? share : 0;
}

/**
 * What follows a sampled size, such as " ±4%"; or "".
 * @param {string} field
 * @param {Figures} figures
 */
function errorInWords(field, figures) {
  const percent = 100 * errorShare(field, figures);
  return percent ? `\u00a0±${percent.toFixed(Number(percent < 0.95))}%` : "";
}

/**
 * "~" for an estimate, "≥" for a lower bound, or "".
 * @param {string} field
 * @param {Figures} figures
 * @returns {string}
 */
function sizeMark(field, figures) {
  if (field === "n_peak_mb" && figures.peak_is_least) {
    return `≥${sizeMark("held_mb", figures).replace("≥", "")}`;
  }
  const lowerBounds = profile.trust.lower_bounds;
  if (lowerBounds.includes(field)) return "≥";
  if (errorShare(field, figures)) return "~";
  const sampledPages = sumOf(figures, ["copy_on_write_mb", "shared_mb"]);
  const inferred =
    figures.estimated_malloc_mb > ESTIMATED_SHARE * (figures[field] ?? 0) ||
    sampledPages > ESTIMATED_SHARE * (figures.n_peak_mb ?? 0);
  return field !== "copy_mb" && (inferred || lowerBounds.includes("n_malloc_mb")) ? "~" : "";
}

/**
 * @param {string} field
 * @param {Figures} figures
 */
function markedSize(field, figures) {
  return sizeMark(field, figures) + formatSize(figures[field] ?? 0);
}

/** @param {Figures} figures */
function inferredMark(figures) {
  return figures.inferred_sec > ESTIMATED_SHARE * sumOf(figures, CPU_FIELDS) ? "~" : "";
}

/**
 * @param {Figures} figures
 * @param {string[]} fields
 * @param {Part} part
 */
function timeShare(figures, fields, part) {
  return Math.min(ratio(sumOf(figures, fields), sumOf(part.totals, TIME_FIELDS)), 1);
}

/**
 * @param {string} heading
 * @param {string} meaning
 * @param {string[]} fields
 * @param {string} ink
 * @returns {Column}
 */
function shareColumn(heading, meaning, fields, ink) {
  return {
    heading,
    meaning,
    ink,
    value: (figures, part) => timeShare(figures, fields, part),
    text: (share, figures) => inferredMark(figures) + formatShare(share),
    notable: NOTABLE_SHARE,
  };
}

/**
 * A metric's own column, as its row in the table of metrics describes it.
 * @param {string} field
 * @returns {Column}
 */
function metricColumn(field) {
  const { heading, meaning, unit } = data.metrics[field];
  /** @type {Record<Metric["unit"], Pick<Column, "text" | "notable" | "ink">>} */
  const styles = {
    seconds: { text: formatSeconds, notable: NOTABLE_WAIT_SEC },
    mb: { text: (_, figures) => markedSize(field, figures), notable: NOTABLE_MB, ink: "memory" },
    count: { text: (count) => count.toFixed(0), notable: 1 },
  };
  const value = (/** @type {Figures} */ figures) => figures[field] ?? 0;
  const error = (/** @type {Figures} */ figures) => errorInWords(field, figures);
  return { heading: heading ?? field, meaning, value, error, ...styles[unit] };
}

/** @param {Figures} figures */
function touchedPeak(figures) {
  return (figures.n_peak_mb ?? 0) - (figures.untouched_mb ?? 0);
}

const GPU_MARK = profile.trust.gpu_device_wide ? "*" : "";

/**
 * A line that ran for an instant says nothing about the GPU, whose samples are far longer.
 * @param {Figures} figures
 * @param {string} field
 */
function gpuFigure(figures, field) {
  return figures.gpu_observed_sec >= NOTABLE_WAIT_SEC ? (figures[field] ?? 0) : 0;
}

/** @satisfies {Record<string, Column>} */
const COLUMNS = {
  cpu: {
    heading: "CPU",
    meaning: "Python, native and kernel seconds",
    value: (figures) => sumOf(figures, CPU_FIELDS),
    text: (seconds, figures) => inferredMark(figures) + formatSeconds(seconds),
    notable: Math.max(NOTABLE_SHARE * sumOf(profile.totals, CPU_FIELDS), 0.001),
    picture: (row, _, most) => stackedBar(cpuPortions(row.figures), most),
  },
  time: shareColumn("Time", "Share of all CPU time plus idle time", TIME_FIELDS, ""),
  python: shareColumn("Python", "Running bytecode", ["python_sec"], "python"),
  native: shareColumn("Native", "Inside C functions and extensions", ["native_sec"], "native"),
  system: shareColumn(
    "System",
    "In the kernel, or waiting while no thread ran",
    ["kernel_sec", "idle_sec"],
    "system",
  ),
  wait: metricColumn("wait_sec"),
  gil: metricColumn("gil_wait_sec"),
  blocks: {
    ...metricColumn("gil_blocking_sec"),
    text: (seconds) => `~${formatSeconds(seconds)}`,
  },
  gc: metricColumn("gc_sec"),
  await: metricColumn("await_sec"),
  tasks: metricColumn("n_async_concurrency_peak"),
  peak: { ...metricColumn("n_peak_mb"), rank: touchedPeak },
  untouched: metricColumn("untouched_mb"),
  history: {
    heading: "Over time",
    meaning: "Memory held over the run; sorts by its average",
    ink: "memory",
    value: (figures) => (figures.n_peak_mb >= NOTABLE_MB ? (figures.n_avg_mb ?? 0) : 0),
    text: () => "",
    notable: Number.MIN_VALUE,
    picture: (row) => row.held && areaChart(row.held, "sparkline"),
  },
  atPeak: {
    ...metricColumn("at_peak_mb"),
    rank: (figures) =>
      (figures.at_peak_mb ?? 0) * (1 - ratio(figures.untouched_mb ?? 0, figures.n_peak_mb)),
  },
  held: metricColumn("held_mb"),
  allocated: metricColumn("n_malloc_mb"),
  copiedOnWrite: metricColumn("copy_on_write_mb"),
  shared: metricColumn("shared_mb"),
  forPython: {
    heading: "By Python",
    meaning: "The part of the allocation that the interpreter asked for; the rest is native",
    value: (figures) =>
      figures.n_malloc_mb >= NOTABLE_MB
        ? Math.min((figures.python_malloc_mb ?? 0) / figures.n_malloc_mb, 1)
        : 0,
    text: formatShare,
    notable: NOTABLE_SHARE,
    ink: "memory",
  },
  copied: { ...metricColumn("copy_mb"), ink: "" },
  copyRate: {
    heading: "Copy rate",
    meaning: "Bytes in large copies, over the whole run's length",
    value: (figures) => ratio(figures.copy_mb ?? 0, data.elapsed),
    text: (rate, figures) => `${sizeMark("copy_mb", figures)}${formatSize(rate)}/s`,
    notable: ratio(NOTABLE_MB, data.elapsed),
  },
  gpu: {
    heading: "GPU",
    meaning: `Mean GPU utilisation while here${GPU_MARK && " (* of the whole device)"}`,
    value: (figures) => Math.min(ratio(gpuFigure(figures, "gpu_sec"), figures.gpu_observed_sec), 1),
    text: (share) => GPU_MARK + formatShare(share),
    notable: NOTABLE_SHARE,
    ink: "gpu",
  },
  gpuMemory: {
    ...metricColumn("n_gpu_peak_memory_mb"),
    value: (figures) => gpuFigure(figures, "n_gpu_peak_memory_mb"),
    text: (mb) => GPU_MARK + formatSize(mb),
    ink: "gpu",
  },
};

/** @type {Column} */
const CPU_SHARE_COLUMN = {
  heading: "Share",
  meaning: "Share of all CPU time",
  value: (figures, part) =>
    Math.min(ratio(sumOf(figures, CPU_FIELDS), sumOf(part.totals, CPU_FIELDS)), 1),
  text: (share, figures) => inferredMark(figures) + formatShare(share),
  notable: NOTABLE_SHARE,
};

/** @type {Column[]} in seconds, since the usual shares are of a time that includes idling */
const CPU_PART_COLUMNS = cpuPortions({}).map(({ name, ink }, index) => ({
  ...COLUMNS.cpu,
  heading: name,
  meaning: [COLUMNS.python.meaning, COLUMNS.native.meaning, "In the kernel"][index],
  ink,
  value: (figures) => cpuPortions(figures)[index].value,
  picture: undefined,
}));

/** The metrics that have a column, but no place among those above. */
const FURTHER_COLUMNS = Object.entries(data.metrics)
  .filter(([, { heading }]) => heading)
  .map(([field]) => metricColumn(field))
  .filter(({ heading }) => !Object.values(COLUMNS).some((column) => column.heading === heading));

/** @type {Column[]} */
const ALL_COLUMNS = [...Object.values(COLUMNS), ...FURTHER_COLUMNS];

/**
 * Those of `columns` in which some row has a notable figure. The first is always kept.
 * @param {Column[]} columns
 * @param {{figures: Figures}[]} rows
 * @param {Part} part
 */
function columnsInUse(columns, rows, part) {
  return columns.filter((column, index) => {
    const most = mostOf(rows, (row) => column.value(row.figures, part));
    const inAll = column.value(part.totals, part);
    // In a large program no one line may stand out, though together they matter.
    const isSpread = inAll >= column.notable && most >= column.notable / 100;
    return index === 0 || (most > 0 && (most >= column.notable || isSpread));
  });
}

/**
 * Returns what weighs any one of `rows` by the cost of which it has the largest share, so that a
 * line that only takes memory, or only waits, stands beside those that take the CPU.
 * @param {Row[]} rows
 * @param {Part} part
 */
function costWeigher(rows, part) {
  const { cpu, wait, peak, held, allocated, copied, gpu, gpuMemory } = COLUMNS;
  const costs = [cpu, wait, COLUMNS.await, peak, held, allocated, copied, gpu, gpuMemory];
  const sums = costs.map((cost) =>
    rows.reduce((sum, row) => sum + cost.value(row.figures, part), 0),
  );
  return (/** @type {Row} */ row) => {
    const shares = costs.map((cost, i) => {
      const value = cost.value(row.figures, part);
      return ratio(value, sums[i]) * Math.min(value / cost.notable, 1) ** 2;
    });
    return Math.max(...shares) + Number(Boolean(row.leak || row.stall));
  };
}

/**
 * The figures of a row in words, as pairs of a column and its text.
 * @param {Figures} figures
 * @param {Part} part
 * @returns {[Column, string][]}
 */
function figuresInWords(figures, part) {
  return ALL_COLUMNS.flatMap((column) => {
    const value = column.value(figures, part);
    const text = value >= column.notable / 100 && value > 0 && column.text(value, figures);
    return text ? [[column, text + (column.error?.(figures) ?? "")]] : [];
  });
}

/**
 * Returns what makes the cells of any one of `rows`.
 * @param {Column[]} columns
 * @param {{figures: Figures}[]} rows
 * @param {Part} part
 */
function cellMaker(columns, rows, part) {
  const most = columns.map((column) => mostOf(rows, (row) => column.value(row.figures, part)));
  return (/** @type {{figures: Figures, held?: number[]} | undefined} */ row) =>
    columns.map((column, index) => {
      const value = row ? column.value(row.figures, part) : 0;
      const least = Math.min(column.notable, most[index] / 10);
      if (!row || value <= 0 || value < least / 10) return element("td");
      const error = column.error?.(row.figures).trim();
      return element(
        "td",
        { class: `figure ${value >= least ? (column.ink ?? "") : "faint"}` },
        element(
          "span",
          error ? { title: `Sampled: ${error}, one standard error` } : {},
          column.text(value, row.figures),
        ),
        column.picture?.(row, part, most[index]),
      );
    });
}
