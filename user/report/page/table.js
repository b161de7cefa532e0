// Sortable tables of lines, functions and threads.

/**
 * A column of text, which sorts alphabetically.
 * @template R
 * @typedef {object} TextColumn
 * @property {string} heading
 * @property {(row: R) => string} text
 * @property {(row: R) => Child[]} content
 * @property {string} className
 */

const TABLE_PAGE_ROWS = 100;
const TABLE_LEAST_STEP = 25;
/** Of the text under the pointer, for a cell that is cut short. */
const TABLE_TITLE_LENGTH = 500;
const naturalOrder = new Intl.Collator("en", { numeric: true });

/** @template {{figures: Figures}} R */
class SortableTable {
  /**
   * @param {object} contents
   * @param {string} contents.name under which the address holds its order and length
   * @param {R[]} contents.rows
   * @param {TextColumn<R>[]} contents.labels
   * @param {Column[]} contents.columns at first it is sorted by the first of these
   * @param {Part} contents.part
   * @param {(row: R) => Child} [contents.action]
   * @param {number} [contents.firstRows] how many it shows until asked for more
   * @param {(row: R) => boolean} [contents.isChosen]
   */
  constructor({
    name,
    rows,
    labels,
    columns,
    part,
    action,
    firstRows = TABLE_PAGE_ROWS,
    isChosen,
  }) {
    this.isChosen = isChosen;
    this.query = "";
    this.name = name;
    this.rows = rows;
    this.labels = labels;
    this.part = part;
    this.action = action;
    const shown = columnsInUse(columns, rows, part);
    this.cellsOf = cellMaker(shown, rows, part);
    const order = address.get(`${name}-order`);
    const chosen = [...labels, ...shown].find(({ heading }) => heading === order.replace(/^-/, ""));
    /** @type {Column | TextColumn<R>} */
    this.order = chosen ?? shown[0];
    this.descending = !chosen || order.startsWith("-");
    this.limit = Math.max(address.index(`${name}-rows`), firstRows);

    this.headings = new Map([...labels, ...shown].map((column) => [column, this.heading(column)]));
    this.body = element("tbody");
    this.more = button("", () => {
      this.limit += Math.max(5 * firstRows, TABLE_LEAST_STEP);
      address.set(`${name}-rows`, `${this.limit}`);
      this.draw();
    });
    const head = element("tr", {}, ...this.headings.values());
    if (action) head.children[labels.length - 1].after(element("td"));
    const table = element("table", { class: "rows" }, element("thead", {}, head), this.body);
    this.element = element("div", { class: "scroller" }, table, this.more);
    this.draw();
  }

  /** @param {Column | TextColumn<R>} column */
  heading(column) {
    const isFigure = "value" in column;
    const sort = button(column.heading, () => {
      this.descending = this.order === column ? !this.descending : isFigure;
      this.order = column;
      address.set(`${this.name}-order`, (this.descending ? "-" : "") + column.heading);
      this.draw();
    });
    const attributes = isFigure ? { class: "figure", title: column.meaning } : undefined;
    return element("th", { scope: "col", ...attributes }, sort);
  }

  /** @param {string} label */
  searchBox(label) {
    const search = () => {
      this.query = searchQuery(address);
      this.draw();
    };
    if (searchQuery(address)) search();
    return searchBox(label, address, search);
  }

  sorted() {
    const { order, query } = this;
    const sign = this.descending ? -1 : 1;
    const rows = this.rows.filter(
      (row) => !query || this.labels.some((label) => label.text(row).toLowerCase().includes(query)),
    );
    if ("value" in order) {
      return heaviestFirst(rows, (row) => -sign * order.value(row.figures, this.part));
    }
    const keyed = rows.map((row) => ({ row, key: order.text(row) }));
    return keyed.sort((a, b) => sign * naturalOrder.compare(a.key, b.key)).map(({ row }) => row);
  }

  draw() {
    for (const [column, heading] of this.headings) {
      const direction = this.descending ? "descending" : "ascending";
      heading.setAttribute("aria-sort", column === this.order ? direction : "none");
    }
    const rows = this.sorted();
    const drawn = rows
      .slice(0, this.limit)
      .map((row) =>
        element(
          "tr",
          this.isChosen?.(row) ? { "aria-current": "true" } : {},
          ...this.labels.map((label) =>
            element(
              "td",
              { class: label.className, title: label.text(row).slice(0, TABLE_TITLE_LENGTH) },
              ...label.content(row),
            ),
          ),
          this.action && element("td", { class: "action" }, this.action(row)),
          ...this.cellsOf(row),
        ),
      );
    const nothing = element("tr", {}, element("td", { class: "faint" }, "Nothing to show."));
    fill(this.body, drawn.length ? drawn : [nothing]);
    this.more.hidden = rows.length <= this.limit;
    this.more.textContent = `Show more (${counted(rows.length - this.limit, "row")} left)`;
  }
}

/**
 * A column that shows its text and no more.
 * @template R
 * @param {string} heading
 * @param {string} className
 * @param {(row: R) => string} text
 * @returns {TextColumn<R>}
 */
function plainLabel(heading, className, text) {
  return {
    heading,
    className,
    text,
    content: (row) => [text(row)],
  };
}

/** @type {TextColumn<Row>} */
const PLACE_LABEL = {
  heading: "Place",
  className: "place",
  text: (row) => `${row.file.path}:${row.line}`,
  content: (row) => [sourceLink(row.file, row.line, placeOf(row))],
};

/** @type {TextColumn<Row>} */
const CODE_LABEL = {
  heading: "Code",
  className: "excerpt",
  text: (row) => sourceLine(row.file, row.line).trim(),
  content: (row) => [highlightedLine(row.file, row.line, false), lineRemarks(row)],
};

/** @type {TextColumn<Row>} */
const FUNCTION_LABEL = {
  heading: "Function",
  className: "excerpt",
  text: (row) => row.name ?? "",
  content: (row) => [element("code", {}, row.name)],
};

/**
 * @param {string} name
 * @param {Row[]} rows
 * @param {TextColumn<Row>} label
 * @param {Column[]} columns
 * @param {Part} part
 */
function rowTable(name, rows, label, columns, part) {
  const action = (/** @type {Row} */ row) => promptButton(row, part);
  return new SortableTable({ name, rows, labels: [PLACE_LABEL, label], columns, part, action });
}

/**
 * @param {Row[]} rows
 * @param {TextColumn<Row>} label
 * @param {string} remark
 * @param {Part} part
 */
function tableView(rows, label, remark, part) {
  // A narrow window shows only the first few, so those are one of each kind of cost.
  const { cpu, wait, peak } = COLUMNS;
  const columns = [...new Set([cpu, wait, COLUMNS.await, peak, ...ALL_COLUMNS])];
  const table = rowTable("table", rows, label, columns, part);
  const search = table.searchBox("Filter by file or text");
  return element(
    "section",
    { class: "panel" },
    element("div", { class: "toolbar" }, search, element("span", { class: "faint" }, remark)),
    table.element,
  );
}

/** @param {Part} part */
function linesView(part) {
  const remark = `${counted(part.lines.length, "line")}, each with the library calls that it makes`;
  return tableView(part.lines, CODE_LABEL, remark, part);
}

/** @param {Part} part */
function functionsView(part) {
  const remark = `${counted(part.functions.length, "function")}, each with its own lines only`;
  return tableView(part.functions, FUNCTION_LABEL, remark, part);
}
