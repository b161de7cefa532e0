// What ran with none of the profiled files on its stack. profile/outside.h says whose it is.

const STACK_IN_SCOPE = -2;
const OUTSIDE_FIRST_ROWS = 5;

/** @type {Map<Stack, Frame | undefined>} the frame that each counts towards, if it has one */
const outsideStacks = new Map();
data.outsideFrames.forEach((index, i) => {
  if (index !== STACK_IN_SCOPE) outsideStacks.set(profile.stacks[i], profile.frames[index]);
});

/** @typedef {{name: string, figures: Figures}} OutsideRow */

/**
 * @param {Part} part
 * @param {(frame: Frame | undefined) => string} nameOf
 */
function outsideRows(part, nameOf) {
  /** @type {Map<string, OutsideRow>} */
  const rows = new Map();
  for (const stack of part.stacks) {
    if (!outsideStacks.has(stack)) continue;
    const name = nameOf(outsideStacks.get(stack));
    const row = rows.get(name) ?? { name, figures: {} };
    rows.set(name, row);
    addStack(row.figures, stack);
  }
  return [...rows.values()];
}

/** @param {Part} part */
function outsidePanel(part) {
  const { cpu, wait, held, allocated } = COLUMNS;
  const isNotable = (/** @type {{figures: Figures}} */ { figures }) =>
    CPU_SHARE_COLUMN.value(figures, part) >= NOTABLE_SHARE ||
    Math.max(figures.held_mb ?? 0, figures.at_peak_mb ?? 0) >= 1;
  const packages = outsideRows(part, packageOf);
  if (!packages.some(isNotable)) return null;
  const table = (/** @type {OutsideRow[]} */ rows, /** @type {TextColumn<OutsideRow>} */ label) => {
    const columns = [cpu, CPU_SHARE_COLUMN, wait, COLUMNS.await, held, allocated];
    const leading = heaviestFirst(rows, (row) => cpu.value(row.figures)).slice(
      0,
      OUTSIDE_FIRST_ROWS,
    );
    const firstRows = leading.map(isNotable).lastIndexOf(true) + 1 || OUTSIDE_FIRST_ROWS;
    const contents = { rows, labels: [label], columns, part, firstRows };
    return new SortableTable({ name: label.heading.toLowerCase(), ...contents }).element;
  };
  const functions = outsideRows(part, (frame) => frameLabel(frame, false));
  const hasFunctions = packages.some((row) => row.name !== NO_FRAMES && isNotable(row));
  /** @type {TextColumn<OutsideRow>} */
  const functionLabel = {
    heading: "Function",
    className: "excerpt",
    text: ({ name }) => name,
    content: ({ name }) => [
      link(
        () => address.of("flames", { by: "function", search: name, only: "matches" }),
        { title: `The stacks through ${name}` },
        name,
      ),
    ],
  };
  return titledPanel(
    "Outside the scope",
    element("p", { class: "faint footnote" }, "What had no frame in your code."),
    element(
      "div",
      { class: "tables" },
      table(
        packages,
        plainLabel("Package", "excerpt", ({ name }) => name),
      ),
      hasFunctions && table(functions, functionLabel),
    ),
  );
}
