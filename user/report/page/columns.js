// The figures that a row can show. They are marked as in the text report.

/** A figure is marked as an estimate if more than this much of it was inferred. */
const ESTIMATED_SHARE = 0.05;
const NOTABLE_SHARE = 0.005;
const NOTABLE_MB = 0.5;
const NOTABLE_WAIT_SEC = Math.max(0.01 * data.elapsed, 0.001);

/**
 * "~" for an estimate, "≥" for a lower bound, or "".
 * @param {string} field
 * @param {Figures} figures
 */
function sizeMark(field, figures) {
  const lowerBounds = profile.trust.lower_bounds;
  if (lowerBounds.includes(field)) return "≥";
  const inferred = figures.estimated_malloc_mb > ESTIMATED_SHARE * figures.n_malloc_mb;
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
    text: (share, figures) => (ink === "python" ? "" : inferredMark(figures)) + formatShare(share),
    notable: NOTABLE_SHARE,
  };
}

/**
 * @param {string} heading
 * @param {string} meaning
 * @param {string} field
 * @returns {Column}
 */
function secondsColumn(heading, meaning, field) {
  const value = (/** @type {Figures} */ figures) => figures[field] ?? 0;
  return { heading, meaning, value, text: formatSeconds, notable: NOTABLE_WAIT_SEC };
}

/**
 * @param {string} heading
 * @param {string} meaning
 * @param {string} field
 * @returns {Column}
 */
function sizeColumn(heading, meaning, field) {
  return {
    heading,
    meaning,
    ink: "memory",
    value: (figures) => figures[field] ?? 0,
    text: (_, figures) => markedSize(field, figures),
    notable: NOTABLE_MB,
  };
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
  time: {
    ...shareColumn("Time", "Share of all CPU time plus idle time", TIME_FIELDS, ""),
    picture: (row, part, most) => timeBar(row.figures, most * sumOf(part.totals, TIME_FIELDS)),
  },
  python: shareColumn("Python", "Running bytecode", ["python_sec"], "python"),
  native: shareColumn("Native", "Inside C functions and extensions", ["native_sec"], "native"),
  system: shareColumn(
    "System",
    "In the kernel, or waiting while no thread ran",
    ["kernel_sec", "idle_sec"],
    "system",
  ),
  cpu: {
    heading: "CPU",
    meaning: "Python, native and kernel seconds",
    value: (figures) => sumOf(figures, CPU_FIELDS),
    text: (seconds, figures) => inferredMark(figures) + formatSeconds(seconds),
    notable: 0.001,
  },
  wait: secondsColumn("Wait", "Off the CPU: sleep, I/O, locks, the run queue", "wait_sec"),
  gil: secondsColumn("GIL", "The part of the wait spent waiting for the GIL", "gil_wait_sec"),
  blocks: {
    ...secondsColumn("Blocks", "What others waited while this held the GIL", "gil_blocking_sec"),
    text: (seconds) => `~${formatSeconds(seconds)}`,
  },
  gc: secondsColumn("GC", "The part of the CPU time in the cycle collector", "gc_sec"),
  await: secondsColumn("Await", "Task-seconds that asyncio tasks were suspended", "await_sec"),
  tasks: {
    heading: "Tasks",
    meaning: "The most tasks suspended at once",
    value: (figures) => figures.n_async_concurrency_peak ?? 0,
    text: (count) => count.toFixed(0),
    notable: 1,
  },
  peak: sizeColumn("Peak", "The most memory held at once", "n_peak_mb"),
  history: {
    ...sizeColumn("Over time", "Memory held over the run; sorts by its average", "n_avg_mb"),
    value: (figures) => (figures.n_peak_mb >= NOTABLE_MB ? (figures.n_avg_mb ?? 0) : 0),
    text: () => "",
    notable: Number.MIN_VALUE,
    picture: (row) => row.held && areaChart(row.held, "sparkline"),
  },
  held: sizeColumn("Held", "Memory still held at the end", "held_mb"),
  allocated: sizeColumn("Allocated", "Memory allocated in all, touched or not", "n_malloc_mb"),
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
  copied: { ...sizeColumn("Copied", "Bytes in large copies", "copy_mb"), ink: "" },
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
    ...sizeColumn("GPU peak", "The most GPU memory in use while here", "n_gpu_peak_memory_mb"),
    value: (figures) => gpuFigure(figures, "n_gpu_peak_memory_mb"),
    text: (mb) => GPU_MARK + formatSize(mb),
    ink: "gpu",
  },
};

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
 * The figures of a row in words, as pairs of a column and its text.
 * @param {Figures} figures
 * @param {Part} part
 * @returns {[Column, string][]}
 */
function figuresInWords(figures, part) {
  return Object.values(COLUMNS).flatMap((/** @type {Column} */ column) => {
    const value = column.value(figures, part);
    const text = value >= column.notable / 100 && value > 0 && column.text(value, figures);
    return text ? [[column, text]] : [];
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
      return element(
        "td",
        { class: `figure ${value >= least ? (column.ink ?? "") : "faint"}` },
        element("span", {}, column.text(value, row.figures)),
        column.picture?.(row, part, most[index]),
      );
    });
}
