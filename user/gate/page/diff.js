// The page of `diff`: the verdict, and a flame graph coloured by what changed.

/**
 * @typedef {object} Item
 * @property {string} section
 * @property {boolean} fails
 * @property {string} name
 * @property {string} place
 * @property {string} measure
 * @property {string} amounts
 * @property {string} remark
 * @property {{place: string, amounts: string, text: string}[]} clues
 *
 * @typedef {object} CallNode
 * @property {number} id
 * @property {number} parent
 * @property {string} name
 * @property {string} path
 * @property {[number, number][]} amounts for each measure, in the base and in the new runs
 *
 * @typedef {{name: string, index: number, isTime: boolean}} Measure
 *
 * @typedef {object} Verdict
 * @property {string} headline
 * @property {string} context
 * @property {boolean} passed
 * @property {boolean} hasBase
 * @property {string[]} errors
 * @property {string[]} warnings
 * @property {Measure[]} measures
 * @property {Item[]} items
 * @property {CallNode[]} nodes the root first
 */

const HUE_MORE = 0;
const HUE_LESS = 215;
/** Changes are grey up to the first of these shares, and at full colour from the second. */
const FAINTEST_CHANGE = 0.05;
const STRONGEST_CHANGE = 0.4;

/** @param {Item} item */
function itemView(item) {
  return element(
    "div",
    { class: "item" },
    element(
      "div",
      { class: "item-line" },
      element("strong", {}, item.name),
      element("span", { class: item.fails ? "failed" : "" }, `${item.measure} ${item.amounts}`),
      element("span", { class: "faint" }, item.place),
    ),
    element("div", { class: "faint" }, item.remark),
    ...item.clues.map((clue) =>
      element(
        "div",
        { class: "item-line clue" },
        element("span", {}, clue.amounts),
        element("span", { class: "faint" }, clue.place),
        element("code", {}, clue.text),
      ),
    ),
  );
}

/** @param {Item[]} items */
function sectionViews(items) {
  return [...new Set(items.map((item) => item.section))].map((title) =>
    append(
      element("section", { class: "panel" }, element("h2", {}, title)),
      items.filter((item) => item.section === title).map(itemView),
    ),
  );
}

/**
 * @param {string} label
 * @param {string[]} names
 * @param {(index: number) => void} change
 */
function choice(label, names, change) {
  const select = element("select", {}, ...names.map((name) => element("option", {}, name)));
  select.addEventListener("change", () => change(select.selectedIndex));
  return element("label", {}, label, select);
}

/** @param {[number, number]} amounts */
function changeColour([before, after]) {
  const change = ratio(Math.abs(after - before), Math.max(before, after));
  const strength = (change - FAINTEST_CHANGE) / (STRONGEST_CHANGE - FAINTEST_CHANGE);
  return flameColour(after > before ? HUE_MORE : HUE_LESS, 95 * Math.min(Math.max(strength, 0), 1));
}

/**
 * @param {[number, number]} amounts
 * @param {(value: number) => string} format
 */
function describeChange([before, after], format) {
  const share = before ? formatShare(Math.abs(after / before - 1)) : "";
  return `${format(before)} → ${format(after)}${share && ` (${after < before ? "-" : "+"}${share})`}`;
}

/** @param {Verdict} verdict */
function flameView(verdict) {
  /** @type {Map<number, CallNode[]>} */
  const children = new Map(verdict.nodes.map((node) => [node.id, []]));
  for (const node of verdict.nodes.slice(1)) children.get(node.parent)?.push(node);
  let measure = verdict.measures[0];
  let side = 1;
  /** @param {number} value */
  const format = (value) => (measure.isTime ? formatSeconds(value) : formatSize(value));
  /** @param {CallNode} node */
  const amounts = (node) => node.amounts[measure.index];

  /** @type {FlameGraph<CallNode>} */
  const graph = new FlameGraph({
    children: (node) => children.get(node.id) ?? [],
    value: (node) => amounts(node)[side],
    label: (node) => node.name,
    colour: (node) => changeColour(verdict.hasBase ? amounts(node) : [0, 0]),
    describe: (node) =>
      [node.name, node.path, verdict.hasBase && describeChange(amounts(node), format)]
        .filter(Boolean)
        .join("\n"),
    format,
  });
  const show = () => graph.show(verdict.nodes[0]);
  const names = verdict.measures.map(({ name }) => name);
  const toolbar = element(
    "div",
    { class: "toolbar" },
    element("h2", {}, verdict.hasBase ? "Differential flame graph" : "Flame graph"),
    choice("Metric", names, (index) => {
      measure = verdict.measures[index];
      show();
    }),
    verdict.hasBase &&
      choice("Widths from", ["new", "base"], (index) => {
        side = 1 - index;
        show();
      }),
    verdict.hasBase &&
      element("span", { class: "faint" }, "Red grew and blue shrank, noise included."),
  );
  return { view: element("section", { class: "panel" }, toolbar, graph.element), show };
}

/** @param {Verdict} verdict */
function showVerdict(verdict) {
  const flame = verdict.nodes.length ? flameView(verdict) : null;
  const header = element(
    "header",
    {},
    element(
      "div",
      { class: "toolbar" },
      element("h1", { class: verdict.passed ? "passed" : "failed" }, verdict.headline),
      element("span", { class: "spacer" }),
      themeButton(),
    ),
    element("p", {}, verdict.context),
    ...[...verdict.errors, ...verdict.warnings].map((text) =>
      element("p", { class: "notice" }, text),
    ),
  );
  document.body.append(element("main", {}, header, ...sectionViews(verdict.items), flame?.view));
  flame?.show();
}

showVerdict(/** @type {Verdict} */ (pageData()));
