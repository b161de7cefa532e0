// Where the cells of a flame graph go. Only nodes wide enough to see are asked for their children.

/**
 * @template N
 * @typedef {object} FlameCell
 * @property {N | null} node null for a bundle of siblings that are too narrow to draw
 * @property {N[]} bundled
 * @property {number} value
 * @property {FlameCell<N> | null} parent
 * @property {number} rank of its node, or the first of its bundle, among its parent's children
 * @property {number} depth
 * @property {number} left as a share of the graph's width
 * @property {number} width
 */

/**
 * @template N
 * @typedef {object} FlameTree
 * @property {(node: N) => N[]} children
 * @property {(node: N) => number} value the node's width, with all that is below it
 */

const FLAME_MAX_CELLS = 4000;
const FLAME_BUNDLE_WIDTH = 0.05;

/**
 * The nodes below a cell, widest first.
 * @template N
 * @param {FlameTree<N>} tree
 * @param {FlameCell<N>} parent
 */
function flameRanking(tree, parent) {
  const nodes = parent.node ? tree.children(parent.node) : parent.bundled;
  return [...nodes].sort((a, b) => tree.value(b) - tree.value(a));
}

/**
 * @template N
 * @param {FlameTree<N>} tree
 * @param {FlameCell<N>} parent
 * @param {number} narrowest
 */
function flameChildren(tree, parent, narrowest) {
  /** @type {FlameCell<N>[]} */
  const cells = [];
  let left = parent.left;
  for (const [rank, node] of flameRanking(tree, parent).entries()) {
    const value = tree.value(node);
    const width = ratio(value, parent.value) * parent.width;
    const place = { value, parent, rank, depth: parent.depth + 1, left, width };
    const last = cells.at(-1);
    if (width >= narrowest) {
      cells.push({ node, bundled: [], ...place });
    } else if (last && !last.node && last.width < FLAME_BUNDLE_WIDTH) {
      last.bundled.push(node);
      last.value += value;
      last.width += width;
    } else if (width > 0) {
      cells.push({ node: null, bundled: [node], ...place });
    }
    left += width;
  }
  return cells;
}

/**
 * The way from the root to a cell, whatever the window's width: a rank for each step, and for a
 * bundle its size too, as in "0.2.40*12".
 * @template N
 * @param {FlameCell<N>} cell
 */
function flamePath(cell) {
  const steps = [];
  for (; cell.parent; cell = cell.parent) {
    steps.push(cell.node ? cell.rank : `${cell.rank}*${cell.bundled.length}`);
  }
  return steps.reverse().join(".");
}

/**
 * The cell at the end of such a path, or as far along it as the tree goes.
 * @template N
 * @param {FlameTree<N>} tree
 * @param {N} root
 * @param {string} path
 */
function flameCellAt(tree, root, path) {
  const whole = { bundled: [], rank: 0, depth: 0, left: 0, width: 1 };
  /** @type {FlameCell<N>} */
  let cell = { ...whole, node: root, value: tree.value(root), parent: null };
  for (const [, first, size] of path.matchAll(/(\d+)(?:\*(\d+))?/g)) {
    const rank = Number(first);
    const nodes = flameRanking(tree, cell).slice(rank, rank + Number(size ?? 1));
    const value = nodes.reduce((sum, node) => sum + tree.value(node), 0);
    if (!value) break;
    const contents = size ? { node: null, bundled: nodes } : { node: nodes[0] };
    cell = { ...whole, ...contents, value, parent: cell, rank, depth: cell.depth + 1 };
  }
  return cell;
}

/**
 * The cells to draw when `focus` fills the width: its ancestors, itself, then row after row.
 * @template N
 * @param {FlameTree<N>} tree
 * @param {FlameCell<N>} focus
 * @param {number} narrowest the least width of a cell, as a share
 * @returns {FlameCell<N>[]}
 */
function flameLayout(tree, focus, narrowest) {
  const cells = [];
  for (let cell = /** @type {FlameCell<N> | null} */ (focus); cell; cell = cell.parent) {
    cells.push(Object.assign(cell, { left: 0, width: 1 }));
  }
  cells.reverse();
  for (let next = focus.depth; next < cells.length; next++) {
    if (cells.length > FLAME_MAX_CELLS && narrowest < FLAME_BUNDLE_WIDTH) {
      return flameLayout(tree, focus, 2 * narrowest);
    }
    if (cells[next].node || cells[next] === focus) {
      cells.push(...flameChildren(tree, cells[next], narrowest));
    }
  }
  return cells;
}

/**
 * The cell that an arrow key leads to from `from`, if any.
 * @template N
 * @param {FlameCell<N>[]} cells
 * @param {FlameCell<N>} from
 * @param {string} key
 */
function flameNeighbour(cells, from, key) {
  if (key === "ArrowUp") return from.parent;
  if (key === "ArrowDown") return cells.find((cell) => cell.parent === from);
  const beside = cells[cells.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
  return beside?.depth === from.depth ? beside : null;
}
