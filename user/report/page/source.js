// The source view: a list of files, and one of them with its figures.

/** A longer file has its quiet lines folded away. */
const SOURCE_UNFOLDED_LINES = 300;
const SOURCE_CONTEXT_LINES = 3;
const SOURCE_UNFOLD_STEP = 1000;
/** In a huge file, only this many of the busiest lines start out unfolded. */
const SOURCE_BUSY_LINES = 400;
const SOURCE_SHOWN_LEAVES = 3;
/** In characters. */
const SOURCE_DEEPEST_WRAP = 40;
/** The usual columns. Where they would crowd the code, the later ones give way. */
const SOURCE_COLUMNS = [
  COLUMNS.cpu,
  COLUMNS.peak,
  COLUMNS.wait,
  COLUMNS.await,
  COLUMNS.gpu,
  COLUMNS.allocated,
  COLUMNS.untouched,
  COLUMNS.history,
  COLUMNS.gpuMemory,
  COLUMNS.copyRate,
];
/** Widths in pixels, as tables.css makes them. The code's is 72 characters. */
const SOURCE_WIDTHS = { margins: 140, files: 224, code: 556, bar: 48, column: 68 };
/** In a narrower window the list of files lies above the code. */
const FILES_BESIDE = matchMedia("(width >= 1360px)");

/**
 * The columns that fit to the left of the code, and the rest, which go to its right if asked for.
 * @param {Row[]} rows
 * @param {Part} part
 * @param {boolean} hasFileList
 */
function sourceColumns(rows, part, hasFileList) {
  const { margins, files, code, bar, column } = SOURCE_WIDTHS;
  const taken = margins + code + bar + (hasFileList && FILES_BESIDE.matches ? files : 0);
  const count = Math.max(Math.floor((innerWidth - taken) / column), 2);
  const fitting = columnsInUse(SOURCE_COLUMNS, rows, part).slice(0, count);
  return {
    before: ALL_COLUMNS.filter((each) => fitting.includes(each)),
    after: columnsInUse(ALL_COLUMNS, rows, part).filter((each) => !fitting.includes(each)),
  };
}

/**
 * Puts a line into a list in the address, or takes it out.
 * @param {string} key
 * @param {number} line
 * @param {boolean} listed
 */
function listLine(key, line, listed) {
  const others = address.numbers(key).filter((each) => each !== line);
  address.set(key, (listed ? [...others, line] : others).join("."));
}

/**
 * What goes under a line's code: a leak, a stall, inferred time, and where its native time went.
 * @param {Row} row
 */
function lineRemarks(row) {
  const notableSec = NOTABLE_SHARE * sumOf(profile.totals, TIME_FIELDS);
  const leaves = (row.leaves ?? []).filter((leaf) => leaf.seconds >= notableSec);
  const inferred = row.figures.inferred_sec >= notableSec && inferredInWords(row.figures);
  if (!leaves.length && !row.leak && !row.stall && !inferred) return null;
  return element(
    "div",
    { class: "remarks" },
    row.leak && element("span", { class: "leak" }, leakInWords(row.leak)),
    row.stall && element("span", { class: "leak" }, stallInWords(row.stall)),
    inferred && element("span", { class: "faint inferred", title: INFERRED_MEANING }, inferred),
    ...leaves
      .slice(0, SOURCE_SHOWN_LEAVES)
      .map((leaf) =>
        element(
          "span",
          { class: "native", title: leafInWords(leaf) },
          `${formatSeconds(leaf.seconds)} in ${shortNativeName(leaf.function)}`,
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
    link(() => addressOfLine("flames", file, line), {}, "Flame graph of the stacks through here"),
  );
}

/** One file's table. */
class Listing {
  /**
   * @param {SourceFile} file
   * @param {Row[]} rows
   * @param {{before: Column[], after: Column[]}} columns on either side of the code
   * @param {Part} part
   */
  constructor(file, rows, { before, after }, part) {
    this.file = file;
    this.target = address.subject().line;
    this.opened = new Set(address.numbers("open"));
    this.unfolded = new Set(address.numbers("unfold"));
    this.part = part;
    this.rows = new Map(rows.map((row) => [row.line, row]));
    this.columns = [...before, ...after];
    this.columnsBefore = before.length;
    this.cellsOf = cellMaker(this.columns, rows, part);
    const busiest = heaviestFirst(rows, costWeigher(rows, part)).slice(0, SOURCE_BUSY_LINES);
    this.costliest = busiest[0];
    const headings = this.columns.map((column) =>
      element("th", { scope: "col", class: "figure", title: column.meaning }, column.heading),
    );
    const head = this.rowOf(
      headings,
      element("th", { scope: "col", class: "figure" }, "Line"),
      element("th", { scope: "col" }, "Code"),
    );
    this.element = element(
      "table",
      { class: "rows listing" },
      element("thead", {}, head),
      append(element("tbody"), this.foldedRows(busiest)),
    );
  }

  /**
   * @param {HTMLElement[]} figures a cell for each column
   * @param {HTMLElement[]} middle
   */
  rowOf(figures, ...middle) {
    const at = this.columnsBefore;
    return element("tr", {}, ...figures.slice(0, at), ...middle, ...figures.slice(at));
  }

  /** @param {Row[]} busiest */
  foldedRows(busiest) {
    const length = this.file.text.length;
    const shown = new Uint8Array(length + 1).fill(Number(length <= SOURCE_UNFOLDED_LINES));
    for (const line of [this.target, ...busiest.map((row) => row.line)].filter(Boolean)) {
      shown.fill(1, Math.max(line - SOURCE_CONTEXT_LINES, 1), line + SOURCE_CONTEXT_LINES + 1);
    }
    for (const row of busiest) shown[row.context?.[0] ?? 0] = 1;
    const drawn = [];
    for (let line = 1, next = 0; line <= length; line = next) {
      next = shown[line] ? line + 1 : shown.indexOf(1, line);
      if (next < 0) next = length + 1;
      drawn.push(...(next === line + 1 ? this.lineRows(line) : this.quietRows(line, next)));
    }
    return drawn;
  }

  /** @param {Child} content */
  wideRow(content) {
    return element("tr", {}, element("td", { colspan: this.columns.length + 2 }, content));
  }

  /**
   * A stretch of quiet lines: a button, or once that is pressed, the lines.
   * @param {number} first
   * @param {number} end the line after them
   * @returns {HTMLElement[]}
   */
  quietRows(first, end) {
    if (this.unfolded.has(first)) {
      const stop = Math.min(end, first + SOURCE_UNFOLD_STEP);
      const rows = Array.from({ length: stop - first }, (_, i) => this.lineRows(first + i));
      return [...rows.flat(), ...(stop < end ? this.quietRows(stop, end) : [])];
    }
    const unfold = () => {
      this.unfolded.add(first);
      listLine("unfold", first, true);
      const rows = this.quietRows(first, end);
      gap.replaceWith(...rows);
      rows[0].querySelector("button")?.focus();
    };
    const label = `⋯ Show ${counted(end - first, "quiet line")}`;
    /** @type {HTMLElement} */
    const gap = this.wideRow(button(label, unfold, { class: "gap" }));
    return [gap];
  }

  /**
   * A line, and its details if they are open.
   * @param {number} line
   */
  lineRows(line) {
    const row = this.rows.get(line);
    const drawDetails = () => this.wideRow(lineDetails(this.file, line, row, this.part));
    let details = this.opened.has(line) ? drawDetails() : null;
    const toggle = () => {
      details?.remove();
      details = details ? null : drawDetails();
      if (details) drawn.after(details);
      number.setAttribute("aria-expanded", String(Boolean(details)));
      listLine("open", line, Boolean(details));
    };
    const number = button(String(line), toggle, {
      class: "number",
      "aria-expanded": String(Boolean(details)),
      tabindex: row || line === this.target ? 0 : -1,
    });
    const cells = this.cellsOf(row);
    const isHot = row && cells.some((cell) => cell.matches(".figure:not(.faint)"));
    const code = highlightedLine(this.file, line, true);
    // A line that wraps goes on under its own start, so that the indentation can still be read.
    const indent = /^[ \t]*/.exec(sourceLine(this.file, line))?.[0].replaceAll("\t", "    ");
    const cell = element("td", { class: "code" }, isHot && promptButton(row, this.part), code);
    cell.style.setProperty("--indent", `${Math.min(indent?.length ?? 0, SOURCE_DEEPEST_WRAP)}`);
    append(cell, [row && lineRemarks(row)]);
    const drawn = this.rowOf(cells, element("td", { class: "figure" }, number), cell);
    drawn.dataset.line = String(line);
    drawn.classList.toggle("costliest", Boolean(row) && row === this.costliest);
    if (line === this.target) drawn.setAttribute("aria-current", "true");
    return details ? [drawn, details] : [drawn];
  }
}

/**
 * Each file that has figures, with its lines, by CPU time.
 * @param {Part} part
 */
function filesOf(part) {
  /** @type {Map<SourceFile, {file: SourceFile, rows: Row[], figures: Figures}>} */
  const entries = new Map();
  for (const row of part.lines) {
    const entry = entries.get(row.file) ?? { file: row.file, rows: [], figures: {} };
    entries.set(row.file, entry);
    entry.rows.push(row);
    for (const field of CPU_FIELDS) {
      entry.figures[field] = sumOf(entry.figures, [field]) + sumOf(row.figures, [field]);
    }
  }
  return heaviestFirst([...entries.values()], ({ figures }) => sumOf(figures, CPU_FIELDS));
}

/**
 * The directory goes above the rest, since in a narrow list it would be all that is seen.
 * @param {string} name
 */
function fileLabel(name) {
  const directory = name.slice(0, name.length - baseName(name).length);
  const above = directory && element("small", { class: "faint" }, directory);
  return element("span", { class: "file" }, above, baseName(name));
}

/**
 * @param {ReturnType<typeof filesOf>} entries
 * @param {SourceFile} current
 * @param {Part} part
 */
function fileList(entries, current, part) {
  const links = entries.map(({ file, figures }) =>
    link(
      () => address.of("source", { file: data.files.indexOf(file), search: address.get("search") }),
      {
        title: file.path,
        "aria-current": `${file === current}`,
      },
      fileLabel(shortPath(file.path)),
      stackedBar(cpuPortions(figures), sumOf(entries[0].figures, CPU_FIELDS)),
      element("small", { class: "faint" }, formatShare(CPU_SHARE_COLUMN.value(figures, part))),
    ),
  );
  const filter = () => {
    const query = searchQuery(address);
    links.forEach((each) => (each.hidden = !each.title.toLowerCase().includes(query)));
  };
  const search = searchBox("Find a file", address, () => {
    filter();
    refreshLinks(links);
  });
  filter();
  return element("nav", { class: "panel files", "aria-label": "Files" }, search, ...links);
}

/** @param {Part} part */
function sourceView(part) {
  const entries = filesOf(part);
  const file = address.subject().file ?? entries[0]?.file;
  if (!file) return element("p", { class: "panel" }, "No line in scope has any figures.");
  const rows = entries.find((entry) => entry.file === file)?.rows ?? [];
  const scroller = element("div", { class: "scroller" });
  const hasChoice = entries.some((entry) => entry.file !== file);
  const { before, after } = sourceColumns(rows, part, hasChoice);
  const hasAllColumns = address.get("columns") === "all";
  /** @param {boolean} allColumns */
  const draw = (allColumns) => {
    address.set("columns", allColumns ? "all" : "");
    const columns = { before, after: allColumns ? after : [] };
    fill(scroller, [new Listing(file, rows, columns, part).element]);
  };
  draw(hasAllColumns);
  const listing = element(
    "section",
    { class: "panel" },
    element(
      "div",
      { class: "toolbar" },
      element("h2", { class: "tail", title: file.path }, element("bdi", {}, file.path)),
      ...cpuPortions({}).map(({ name, ink }) => legendKey(name, ink)),
      after.length > 0 && checkbox(`All columns (${after.length} more)`, hasAllColumns, draw),
    ),
    file.warning && element("p", { class: "notice" }, `Source: ${file.warning}.`),
    scroller,
  );
  return element("div", { class: "source" }, hasChoice && fileList(entries, file, part), listing);
}
