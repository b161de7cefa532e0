// A zoomable, searchable flame graph of any tree, with its root at the top.

/**
 * What the graph asks about the nodes of a tree, beside their children and values.
 * @template N
 * @typedef {object} FlameLook
 * @property {(node: N) => string} label shown in the cell, and searched
 * @property {(node: N) => string} colour any CSS colour; see flameColour()
 * @property {(node: N) => string} describe the lines of the tooltip, the first being its title
 * @property {(value: number) => string} format
 * @property {string} [noun] what a node is called, if not "frame"
 * @property {(node: N) => (() => void) | null} [source] what shows the node's source, if it has any
 * @property {(query: string) => N} [matching] a tree of only the stacks that have a label with this
 *   lower-case text. It spares a search from visiting every node, and lets the reader hide the rest
 */

const FLAME_ROW_PX = 22;
const FLAME_NARROWEST_PX = 3;
const FLAME_LABELLED_PX = 24;

/**
 * A colour on which text can be read in either theme.
 * @param {number} hue in degrees
 * @param {number} saturation in percent
 */
function flameColour(hue, saturation) {
  return `hsl(${hue} ${saturation}% var(--flame-lightness))`;
}

/**
 * Put `element` in the page, then call `show(root)`.
 * @template {object} N
 */
class FlameGraph {
  /**
   * @param {FlameTree<N> & FlameLook<N>} tree
   * @param {Settings} settings for its search and its zoom
   */
  constructor(tree, settings = new Map()) {
    this.tree = tree;
    this.settings = settings;
    this.noun = tree.noun ?? "frame";
    /** @type {N | null} */
    this.root = null;
    /** @type {FlameCell<N>[]} in the order of their buttons */
    this.cells = [];
    /** @type {FlameCell<N> | null} */
    this.chosen = null;

    this.matches = element("output", { class: "flame-matches faint" });
    this.resetButton = button("Reset zoom", () => this.zoom(this.cells[0], true));
    this.choice = element("output");
    this.sourceButton = button("Show source", () => this.sourceOf(this.chosen)?.());
    this.area = element("div", {
      class: "flame-cells",
      role: "group",
      "aria-label": `${this.noun}s`,
    });
    this.element = element(
      "div",
      { class: "flame-graph" },
      this.toolbar(),
      element(
        "div",
        { class: "flame-choice" },
        this.choice,
        this.resetButton,
        tree.source && this.sourceButton,
      ),
      this.area,
    );
    this.listen();
  }

  get query() {
    return searchQuery(this.settings);
  }

  get onlyMatches() {
    return this.settings.get("only") === "matches";
  }

  toolbar() {
    const search = searchBox(`Search ${this.noun}s`, this.settings, () =>
      this.onlyMatches ? this.redraw() : this.highlight(),
    );
    const only = checkbox("Only matching stacks", this.onlyMatches, (checked) => {
      this.settings.set("only", checked ? "matches" : "");
      this.redraw();
    });
    return element(
      "div",
      { class: "toolbar" },
      search,
      this.tree.matching && only,
      this.matches,
      element("span", { class: "spacer" }),
      element(
        "small",
        { class: "faint" },
        "Click or Enter: zoom · Esc: reset · Arrows: move",
        this.tree.source && " · Double click or S: source",
      ),
    );
  }

  listen() {
    /** @param {Event} event */
    const cellOf = (event) =>
      this.cells[Array.prototype.indexOf.call(this.area.children, event.target)];
    addTooltip(this.area, (event) => (cellOf(event) ? this.describe(cellOf(event)) : ""));
    this.area.addEventListener("focusin", (event) => this.choose(cellOf(event)));
    this.area.addEventListener("click", (event) => {
      if (event.detail === 2) this.sourceOf(this.chosen)?.();
      else if (cellOf(event)) this.zoom(cellOf(event), true);
    });
    this.area.addEventListener("keydown", (event) => {
      if (event.altKey || event.ctrlKey || event.metaKey) return;
      if (event.key === "Escape") this.zoom(this.cells[0], true);
      else if (event.key.toLowerCase() === "s") this.sourceOf(cellOf(event))?.();
      else if (event.key.startsWith("Arrow")) {
        this.buttonOf(flameNeighbour(this.cells, cellOf(event), event.key))?.focus();
      } else return;
      event.preventDefault();
    });
  }

  /** @param {N} root only the first one that is shown takes its zoom from the settings */
  show(root) {
    const path = this.root ? "" : this.settings.get("zoom");
    this.root = root;
    this.redraw(path);
  }

  redraw(path = "") {
    const node = (this.onlyMatches && this.query && this.tree.matching?.(this.query)) || this.root;
    if (node) this.zoom(flameCellAt(this.tree, node, path), false);
  }

  /**
   * @param {FlameCell<N>} focus
   * @param {boolean} takeKeyboard
   */
  zoom(focus, takeKeyboard) {
    // Not the area's width: the cells must be the same before it is in the page.
    const pixels = innerWidth;
    this.settings.set("zoom", flamePath(focus));
    this.cells = flameLayout(this.tree, focus, FLAME_NARROWEST_PX / pixels);
    fill(
      this.area,
      this.cells.map((cell) => this.draw(cell, pixels, cell.depth < focus.depth)),
    );
    this.area.style.height = `${((this.cells.at(-1)?.depth ?? 0) + 1) * FLAME_ROW_PX}px`;
    this.resetButton.disabled = !focus.parent;
    this.choose(focus);
    this.highlight();
    if (takeKeyboard) this.buttonOf(focus)?.focus();
  }

  /**
   * @param {FlameCell<N>} cell
   * @param {number} pixels
   * @param {boolean} isAncestor
   */
  draw(cell, pixels, isAncestor) {
    const label = this.label(cell);
    const drawn = element(
      "button",
      { type: "button", tabindex: -1, "aria-label": `${label}, ${this.tree.format(cell.value)}` },
      cell.width * pixels >= FLAME_LABELLED_PX && (cell.node || cell.width === 1) && label,
    );
    drawn.classList.toggle("ancestor", isAncestor);
    drawn.classList.toggle("bundle", !cell.node);
    drawn.style.left = `${100 * cell.left}%`;
    drawn.style.width = `${100 * cell.width}%`;
    drawn.style.top = `${cell.depth * FLAME_ROW_PX}px`;
    if (cell.node) drawn.style.setProperty("--fill", this.tree.colour(cell.node));
    return drawn;
  }

  /**
   * The chosen cell is the graph's one stop for the Tab key.
   * @param {FlameCell<N>} cell
   */
  choose(cell) {
    this.buttonOf(this.chosen)?.setAttribute("tabindex", "-1");
    this.buttonOf(cell)?.setAttribute("tabindex", "0");
    this.chosen = cell;
    fill(this.choice, [this.describe(cell).replaceAll("\n", " · ")]);
    this.sourceButton.disabled = !this.sourceOf(cell);
  }

  highlight() {
    const { query } = this;
    this.cells.forEach((cell, index) => {
      const nodes = cell.node ? [cell.node] : cell.bundled;
      const found =
        Boolean(query && cell.parent) && nodes.some((node) => this.isMatch(node, query));
      this.area.children[index].classList.toggle("match", found);
    });
    if (!query || !this.root) return fill(this.matches, []);
    const value = this.matchedValue(this.root, query);
    const share = formatShare(ratio(value, this.tree.value(this.root)));
    return fill(this.matches, [
      value ? `Matched ${this.tree.format(value)} (${share})` : "No match",
    ]);
  }

  /**
   * What lies under a match counts once, however many more matches it holds.
   * @param {N} root
   * @param {string} query
   */
  matchedValue(root, query) {
    if (this.tree.matching) return this.tree.value(this.tree.matching(query));
    let value = 0;
    const waiting = [...this.tree.children(root)];
    for (let node = waiting.pop(); node; node = waiting.pop()) {
      if (this.isMatch(node, query)) value += this.tree.value(node);
      else for (const child of this.tree.children(node)) waiting.push(child);
    }
    return value;
  }

  /**
   * @param {N} node
   * @param {string} query
   */
  isMatch(node, query) {
    return this.tree.label(node).toLowerCase().includes(query);
  }

  /** @param {FlameCell<N>} cell */
  label(cell) {
    return cell.node
      ? this.tree.label(cell.node)
      : counted(cell.bundled.length, `narrow ${this.noun}`);
  }

  /** @param {FlameCell<N>} cell */
  describe(cell) {
    if (cell.node) return this.tree.describe(cell.node);
    return `${this.label(cell)}\n${this.tree.format(cell.value)}`;
  }

  /** @param {FlameCell<N> | null} cell */
  sourceOf(cell) {
    return cell?.node ? this.tree.source?.(cell.node) : null;
  }

  /** @param {FlameCell<N> | null | undefined} cell */
  buttonOf(cell) {
    const index = cell ? this.cells.indexOf(cell) : -1;
    return /** @type {HTMLElement | undefined} */ (this.area.children[index]);
  }
}
