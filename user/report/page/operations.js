// Endpoints, background tasks and tests: their tables. A name leads to that one's own summary.

const OPERATION_KINDS = {
  http: { title: "Endpoints", noun: "endpoint" },
  task: { title: "Background tasks", noun: "background task" },
  test: { title: "Tests", noun: "test" },
};
/** Beside the heaviest, the summary has this many that wait most, and that take most memory. */
const OPERATION_FURTHER_ROWS = 3;

/** @type {Column} */
const DURATION_COLUMN = {
  heading: "Duration",
  meaning: "CPU time plus waiting, over all of its threads",
  value: (figures) => sumOf(figures, [...CPU_FIELDS, "wait_sec"]),
  text: formatSeconds,
  notable: 0.001,
};

/** @param {OperationRow[]} rows */
function kindsOf(rows) {
  return [...new Set(rows.map(({ operation }) => operation.kind))].sort();
}

function operationsTitle() {
  const kinds = kindsOf(operations);
  return kinds.length === 1 ? OPERATION_KINDS[kinds[0]].title : "Operations";
}

/**
 * Requests wait side by side, so their waits say little of the load. A test's is time lost.
 * @param {OperationRow[]} rows
 */
function operationColumns(rows) {
  const { cpu, wait, gil, gc, peak, untouched, held, allocated } = COLUMNS;
  const columns = [
    cpu,
    CPU_SHARE_COLUMN,
    wait,
    gil,
    COLUMNS.await,
    gc,
    peak,
    untouched,
    held,
    allocated,
  ];
  return kindsOf(rows).includes("http") ? columns : [DURATION_COLUMN, ...columns];
}

/**
 * @param {string} name
 * @param {OperationRow[]} rows
 * @param {Part} part
 */
function operationTable(name, rows, part) {
  /** @type {TextColumn<OperationRow>[]} */
  const labels = [
    {
      heading: "Name",
      className: "excerpt whole",
      text: ({ operation }) => operation.name,
      content: ({ operation }) => [
        link(
          () => address.of("summary", { operation: operationKey(operation) }),
          { title: "Show only this" },
          operation.name,
        ),
      ],
    },
  ];
  if (kindsOf(rows).length > 1) {
    labels.push(plainLabel("Kind", "place", (row) => OPERATION_KINDS[row.operation.kind].noun));
  }
  const isChosen = (/** @type {OperationRow} */ row) => row.operation === part.operation;
  return new SortableTable({ name, rows, labels, columns: operationColumns(rows), part, isChosen });
}

/** @param {Part} part */
function untiedRemark(part) {
  const whole = sumOf(part.totals, CPU_FIELDS);
  const untied = part.operations.reduce(
    (rest, row) => rest - sumOf(row.figures, CPU_FIELDS),
    whole,
  );
  if (ratio(untied, whole) < NOTABLE_SHARE) return "";
  return `${formatSeconds(untied)} of CPU time (${formatShare(untied / whole)}) is tied to none of them.`;
}

/**
 * @param {OperationRow[]} rows
 * @param {Part} part
 */
function leadingOperations(rows, part) {
  const leaders = (
    /** @type {(figures: Figures) => number} */ weigh,
    /** @type {number} */ count,
    /** @type {number} */ least,
  ) =>
    heaviestFirst(rows, (row) => weigh(row.figures))
      .slice(0, count)
      .filter((row) => weigh(row.figures) >= least);
  const [first] = operationColumns(rows);
  const waiting = (/** @type {Figures} */ figures) => sumOf(figures, ["wait_sec", "await_sec"]);
  return [
    ...new Set([
      ...leaders((figures) => first.value(figures, part), SUMMARY_ROWS, 0),
      ...leaders(waiting, OPERATION_FURTHER_ROWS, NOTABLE_WAIT_SEC),
      ...leaders(touchedPeak, OPERATION_FURTHER_ROWS, 1),
    ]),
  ];
}

/**
 * For the summary: a panel for each kind.
 * @param {Part} part
 */
function operationPanels(part) {
  if (part.operation) return [];
  return kindsOf(part.operations).map((kind, index, kinds) => {
    const { title, noun } = OPERATION_KINDS[kind];
    const all = part.operations.filter(({ operation }) => operation.kind === kind);
    const rows = leadingOperations(all, part);
    const more =
      rows.length < all.length &&
      link(() => address.of("operations"), {}, `All ${counted(all.length, noun)}`);
    const untied = index === kinds.length - 1 && untiedRemark(part);
    return titledPanel(
      title,
      operationTable(kind, rows, part).element,
      (more || untied) &&
        element("p", { class: "faint footnote" }, more, more && untied && " · ", untied),
    );
  });
}

/** @param {Part} part */
function operationsView(part) {
  // This list has them all, so its shares are not of the chosen one.
  const among = { ...part, totals: part.threadTotals };
  const table = operationTable("table", part.operations, among);
  const remark = part.operation
    ? "This list has them all, and its percentages are shares of the whole."
    : `Each has all that it calls, and its framework's work for it. ${untiedRemark(part)}`;
  return element(
    "section",
    { class: "panel" },
    element(
      "div",
      { class: "toolbar" },
      table.searchBox("Filter by name"),
      element("span", { class: "faint" }, remark),
    ),
    table.element,
  );
}
