// The source view: a list of files, and one of them with its figures.

/** A longer file has its quiet lines folded away. */
const SOURCE_UNFOLDED_LINES = 300;
const SOURCE_CONTEXT_LINES = 3;
const SOURCE_UNFOLD_STEP = 1000;
/** In a huge file, only this many of the busiest lines start out unfolded. */
const SOURCE_BUSY_LINES = 400;
const SOURCE_SHOWN_LEAVES = 3;
/** Few enough to leave room for the code. */
const SOURCE_COLUMNS = [
  COLUMNS.time,
  COLUMNS.wait,
  COLUMNS.await,
  COLUMNS.peak,
  COLUMNS.history,
  COLUMNS.allocated,
  COLUMNS.copyRate,
  COLUMNS.gpu,
  COLUMNS.gpuMemory,
];

let sourceHasAllColumns = false;

/**
 * What goes under a line's code: a leak, and the C functions that took its native time.
 * @param {Row} row
 */
function lineRemarks(row) {
  const notableSec = NOTABLE_SHARE * sumOf(profile.totals, TIME_FIELDS);
  const leaves = (row.leaves ?? []).filter((leaf) => leaf.seconds >= notableSec);
  if (!leaves.length && !row.leak) return null;
  return element(
    "div",
    { class: "remarks" },
    row.leak && element("span", { class: "leak" }, leakInWords(row.leak)),
    ...leaves
      .slice(0, SOURCE_SHOWN_LEAVES)
      .map((leaf) =>
        element(
          "span",
          { class: "native", title: leafInWords(leaf) },
          `${shortNativeName(leaf.function)} ${formatSeconds(leaf.seconds)}`,
        ),
      ),
  );
}

/**
 * @param {SourceFile} file
 * @param {number} line
 * @param {Row | undefined} row
 * @param {Part} part
 */
function lineDetails(file, line, row, part) {
  const figures = row ? figuresInWords(row.figures, part) : [];
  return element(
    "div",
    { class: "details" },
    figures.length
      ? figureList(figures.map(([column, text]) => [column.heading, text]))
      : element("p", { class: "faint" }, "This line has no cost of its own to speak of."),
    row?.leaves && element("p", {}, `Native time is in ${row.leaves.map(leafInWords).join(", ")}`),
    row?.tasks && element("p", {}, `Tasks suspended here: ${row.tasks.join(", ")}`),
    element(
      "a",
      { href: addressOf("flames", file, line) },
      "Flame graph of the stacks through here",
    ),
  );
}

/** One file's table. */
class Listing {
  /**
   * @param {SourceFile} file
   * @param {Row[]} rows
   * @param {number} target the line to point out, or 0
   * @param {Part} part
   */
  constructor(file, rows, target, part) {
    this.file = file;
    this.target = target;
    this.part = part;
    this.rows = new Map(rows.map((row) => [row.line, row]));
    this.columns = columnsInUse(
      sourceHasAllColumns ? Object.values(COLUMNS) : SOURCE_COLUMNS,
      rows,
      part,
    );
    this.cellsOf = cellMaker(this.columns, rows, part);
    const headings = this.columns.map((column) =>
      element("th", { scope: "col", class: "figure", title: column.meaning }, column.heading),
    );
    const head = element(
      "tr",
      {},
      ...headings,
      element("th", { scope: "col", class: "figure" }, "Line"),
      element("td"),
      element("th", { scope: "col" }, "Code"),
    );
    this.element = element(
      "table",
      { class: "rows listing" },
      element("thead", {}, head),
      append(element("tbody"), this.foldedRows(rows)),
    );
  }

  /** @param {Row[]} rows */
  foldedRows(rows) {
    const length = this.file.text.length;
    const shown = new Uint8Array(length + 1).fill(Number(length <= SOURCE_UNFOLDED_LINES));
    const weight = (/** @type {Row} */ row) =>
      mostOf(this.columns, (column) => ratio(column.value(row.figures, this.part), column.notable));
    const busiest = heaviestFirst(rows, weight).slice(0, SOURCE_BUSY_LINES);
    for (const line of [this.target, ...busiest.map((row) => row.line)].filter(Boolean)) {
      shown.fill(1, Math.max(line - SOURCE_CONTEXT_LINES, 1), line + SOURCE_CONTEXT_LINES + 1);
    }
    for (const row of busiest) shown[row.context?.[0] ?? 0] = 1;
    const drawn = [];
    for (let line = 1, next = 0; line <= length; line = next) {
      next = shown[line] ? line + 1 : shown.indexOf(1, line);
      if (next < 0) next = length + 1;
      drawn.push(next === line + 1 ? this.lineRow(line) : this.gapRow(line, next));
    }
    return drawn;
  }

  /** @param {Child} content */
  wideRow(content) {
    return element("tr", {}, element("td", { colspan: this.columns.length + 3 }, content));
  }

  /**
   * @param {number} first
   * @param {number} end the line after the gap
   */
  gapRow(first, end) {
    const unfold = () => {
      const stop = Math.min(end, first + SOURCE_UNFOLD_STEP);
      const rows = Array.from({ length: stop - first }, (_, i) => this.lineRow(first + i));
      gap.replaceWith(...rows, ...(stop < end ? [this.gapRow(stop, end)] : []));
      rows[0].querySelector("button")?.focus();
    };
    const label = `⋯ Show ${counted(end - first, "quiet line")}`;
    /** @type {HTMLElement} */
    const gap = this.wideRow(button(label, unfold, { class: "gap" }));
    return gap;
  }

  /** @param {number} line */
  lineRow(line) {
    const row = this.rows.get(line);
    /** @type {HTMLElement | null} */
    let details = null;
    const toggle = () => {
      details?.remove();
      details = details ? null : this.wideRow(lineDetails(this.file, line, row, this.part));
      if (details) drawn.after(details);
      number.setAttribute("aria-expanded", String(Boolean(details)));
    };
    const number = button(String(line), toggle, {
      class: "number",
      "aria-expanded": "false",
      tabindex: row || line === this.target ? 0 : -1,
    });
    const cells = this.cellsOf(row);
    const isHot = row && cells.some((cell) => cell.matches(".figure:not(.faint)"));
    const drawn = element(
      "tr",
      { "data-line": line },
      ...cells,
      element("td", { class: "figure" }, number),
      element("td", { class: "action" }, isHot && promptButton(row, this.part)),
      element(
        "td",
        { class: "code" },
        highlightedLine(this.file, line, true),
        row && lineRemarks(row),
      ),
    );
    if (line === this.target) drawn.setAttribute("aria-current", "true");
    return drawn;
  }
}

/**
 * Each file that has figures, with its lines, busiest first.
 * @param {Part} part
 */
function filesOf(part) {
  /** @type {Map<SourceFile, {file: SourceFile, rows: Row[], figures: Figures}>} */
  const entries = new Map();
  for (const row of part.lines) {
    const entry = entries.get(row.file) ?? { file: row.file, rows: [], figures: {} };
    entries.set(row.file, entry);
    entry.rows.push(row);
    for (const field of TIME_FIELDS) {
      entry.figures[field] = sumOf(entry.figures, [field]) + sumOf(row.figures, [field]);
    }
  }
  return heaviestFirst([...entries.values()], ({ figures }) => sumOf(figures, TIME_FIELDS));
}

/**
 * @param {ReturnType<typeof filesOf>} entries
 * @param {SourceFile} current
 * @param {Part} part
 */
function fileList(entries, current, part) {
  const links = entries.map(({ file, figures }) =>
    element(
      "a",
      {
        href: addressOf("source", file, 0),
        title: file.path,
        "aria-current": `${file === current}`,
      },
      element("span", { class: "name" }, shortPath(file.path)),
      element("span", { class: "faint" }, formatShare(timeShare(figures, TIME_FIELDS, part))),
      timeBar(figures, sumOf(entries[0].figures, TIME_FIELDS)),
    ),
  );
  const search = searchBox("Find a file", (query) => {
    links.forEach((link) => (link.hidden = !link.title.toLowerCase().includes(query)));
  });
  return element("nav", { class: "panel files", "aria-label": "Files" }, search, ...links);
}

/**
 * @param {Part} part
 * @param {Address} address
 */
function sourceView(part, address) {
  const entries = filesOf(part);
  const file = address.file ?? entries[0]?.file;
  if (!file) return element("p", { class: "panel" }, "No line in scope has any figures.");
  const rows = entries.find((entry) => entry.file === file)?.rows ?? [];
  const scroller = element("div", { class: "scroller" });
  /** @param {boolean} allColumns */
  const draw = (allColumns) => {
    sourceHasAllColumns = allColumns;
    fill(scroller, [new Listing(file, rows, address.line, part).element]);
  };
  draw(sourceHasAllColumns);
  const listing = element(
    "section",
    { class: "panel" },
    element(
      "div",
      { class: "toolbar" },
      element("h2", {}, file.path),
      element("span", { class: "spacer" }),
      ...timePortions({}).map(({ name, ink }) => legendKey(name, ink)),
      checkbox("All columns", sourceHasAllColumns, draw),
    ),
    file.warning && element("p", { class: "notice" }, `Source: ${file.warning}.`),
    scroller,
  );
  const hasChoice = entries.some((entry) => entry.file !== file);
  return element("div", { class: "source" }, hasChoice && fileList(entries, file, part), listing);
}
