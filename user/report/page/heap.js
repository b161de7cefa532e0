// The heap: a graph of what holds the memory, and tables of what it is made of.

/**
 * A holder, or a part of memory. Its width is its size, or its growth.
 * @typedef {object} HeapNode
 * @property {string} label
 * @property {string} title
 * @property {string[]} details
 * @property {number} value
 * @property {string} colour
 * @property {HeapNode[]} children
 */

const HEAP_HUE = 280;
const HEAP_SHARED_HUE = 30;
const HEAP_TABLE_ROWS = 25;
const HEAP_LEAST_MB = 1 / 1024;

/** @param {number} mb */
function formatGrowth(mb) {
  return Math.abs(mb) < HEAP_LEAST_MB ? "" : `${mb < 0 ? "−" : "+"}${formatSize(Math.abs(mb))}`;
}

/** @param {HeapSize & {count?: number}} amount */
function heapDetails({ mb, growth_mb: growth = 0, count }) {
  const objects = count === undefined ? "" : ` in ${counted(count, "object")}`;
  return [formatSize(mb) + objects, formatGrowth(growth)].filter(Boolean);
}

/**
 * @param {HeapHolder} holder
 * @param {HeapHolder | undefined} parent
 * @param {number} value
 * @returns {HeapNode}
 */
function holderNode(holder, parent, value) {
  const { path, type, shared, also } = holder;
  const continues = parent && path.startsWith(parent.path) && path !== parent.path;
  const sharing = also ? `Shared with ${also}` : "Shared with something else";
  return {
    label: continues ? path.slice(parent.path.length) : path,
    title: path,
    details: [type, ...heapDetails(holder), shared || also ? sharing : ""].filter(Boolean),
    value,
    colour: flameColour((shared ? HEAP_SHARED_HUE : HEAP_HUE) + (path.length % 16), 60),
    children: [],
  };
}

/**
 * One thing may grow by more than its holder does, where another shrinks. A cell cannot be wider
 * than the one above it, so this widens that.
 * @param {HeapNode} node
 */
function widened(node) {
  const below = node.children.reduce((sum, child) => sum + child.value, 0);
  node.value = Math.max(node.value, below);
  return node;
}

/**
 * @param {Heap} heap
 * @param {"mb" | "growth_mb"} field
 */
function heapTree(heap, field) {
  const valueOf = (/** @type {HeapSize} */ amount) => Math.max(amount[field] ?? 0, 0);
  const plainNode = (/** @type {string} */ label, /** @type {HeapSize} */ amount) => ({
    label,
    title: label,
    details: heapDetails(amount),
    value: valueOf(amount),
    colour: flameColour(220, 12),
    children: /** @type {HeapNode[]} */ ([]),
  });
  // Holders keep C's blocks alive as well as objects, so those two parts are one here.
  const { objects, c_blocks: blocks, ...others } = heap.parts;
  const inUse = plainNode("Objects and C blocks in use", {
    mb: objects.mb + blocks.mb,
    growth_mb: (objects.growth_mb ?? 0) + (blocks.growth_mb ?? 0),
  });
  const nodes = heap.holders.map((holder) =>
    holderNode(holder, heap.holders[holder.parent ?? -1], valueOf(holder)),
  );
  for (let i = nodes.length - 1; i >= 0; i--) {
    (nodes[heap.holders[i].parent ?? -1] ?? inUse).children.push(widened(nodes[i]));
  }
  const root = plainNode("All anonymous memory in RAM", heap.resident);
  root.children = [
    widened(inUse),
    ...Object.entries(others).map(([name, size]) => plainNode(data.heapParts[name], size)),
  ];
  return widened(root);
}

/** @param {Heap} heap */
function holdersPanel(heap) {
  /** @type {FlameGraph<HeapNode>} */
  const graph = new FlameGraph(
    {
      children: (node) => node.children,
      value: (node) => node.value,
      label: (node) => node.label,
      colour: (node) => node.colour,
      format: formatSize,
      describe: (node) => [node.title, ...node.details].join("\n"),
      noun: "holder",
    },
    address,
  );
  const fields = /** @type {const} */ (["mb", "growth_mb"]);
  const buttons = ["Size", "Growth"].map((name, i) => button(name, () => show(i)));
  /** @param {number} chosen */
  function show(chosen) {
    address.set("metric", chosen ? "Growth" : "");
    buttons.forEach((each, i) => each.setAttribute("aria-pressed", `${i === chosen}`));
    graph.show(heapTree(heap, fields[chosen]));
  }
  show(Number(heap.growth_sec > 0 && address.get("metric") === "Growth"));
  const period = heap.growth_sec > 0 ? ` Growth is over ${formatSeconds(heap.growth_sec)}.` : "";
  return titledPanel(
    "Holders",
    element(
      "div",
      { class: "toolbar" },
      heap.growth_sec > 0 &&
        element("div", { class: "segments", role: "group", "aria-label": "Width" }, ...buttons),
      element("span", { class: "faint" }, `Each has all that only it keeps alive.${period}`),
    ),
    graph.element,
  );
}

/**
 * @param {Heap} heap
 * @param {string[]} headings of the names, and of the counts if there are any
 * @param {(HeapSize & {name: string, count?: number})[]} rows
 */
function heapTable(heap, [name, counts], rows) {
  const hasGrowth = heap.growth_sec > 0;
  const heading = (/** @type {string} */ text) =>
    element("th", { scope: "col", class: "figure" }, text);
  const cell = (/** @type {string} */ text) => element("td", { class: "figure" }, text);
  const head = element(
    "tr",
    {},
    element("th", { scope: "col" }, name),
    heading("Size"),
    heading("Share"),
    hasGrowth && heading("Growth"),
    counts && heading(counts),
  );
  const lines = rows.map((row) =>
    element(
      "tr",
      {},
      element("td", { class: "excerpt", title: row.name }, row.name),
      cell(formatSize(row.mb)),
      cell(formatShare(ratio(row.mb, heap.resident.mb))),
      hasGrowth && cell(formatGrowth(row.growth_mb ?? 0)),
      counts && cell((row.count ?? 0).toLocaleString("en")),
    ),
  );
  const setting = `${name.toLowerCase()}-rows`;
  const shown = address.get(setting) === "all" ? lines : lines.slice(0, HEAP_TABLE_ROWS);
  const body = element("tbody", {}, ...shown);
  const more = button(`Show all ${lines.length}`, () => {
    address.set(setting, "all");
    fill(body, lines);
    more.remove();
  });
  const table = element("table", { class: "rows" }, element("thead", {}, head), body);
  return element("div", { class: "scroller" }, table, lines.length > shown.length && more);
}

/** @param {Part} part */
function heapView(part) {
  const heap = /** @type {Heap} */ (profile.heap);
  const parts = Object.entries(heap.parts).map(([name, size]) => ({
    name: data.heapParts[name],
    ...size,
  }));
  const sizes = heap.c_blocks.map((row) => ({
    name: row.bytes ? counted(row.bytes, "byte") : "Other sizes",
    ...row,
  }));
  return element(
    "div",
    { class: "stack" },
    part !== wholeRun && element("p", { class: "notice" }, "The heap is that of all processes."),
    profile.heap_only && findingsPanel(part),
    holdersPanel(heap),
    titledPanel("What is in RAM", heapTable(heap, ["Part"], parts)),
    titledPanel("Objects by type", heapTable(heap, ["Type", "Objects"], heap.types)),
    titledPanel("C blocks by size", heapTable(heap, ["Each", "Blocks"], sizes)),
  );
}
