// The flame graphs: one for each weight that the profile has.

/** @typedef {{name: string, fields: string[], hue: number, meaning: string}} FlameKind */

/** @type {FlameKind[]} */
const FLAME_KINDS = [
  { name: "CPU", fields: CPU_FIELDS, hue: 215, meaning: "Time on a CPU" },
  { name: "Wall", fields: [...CPU_FIELDS, "wait_sec"], hue: 200, meaning: "CPU time plus waiting" },
  ...Object.entries(data.metrics).flatMap(([field, { flame, hue, meaning }]) =>
    flame ? [{ name: flame, fields: [field], hue, meaning }] : [],
  ),
];
const NATIVE_HUE = 155;
const OPERATION_HUE = 45;
/** A profile with operations has a framework. */
const USUAL_FRAMES = operations.length ? "own" : "all";

/** The kind that --metric asked for, which may be none of the usual ones. */
function firstFlameKind() {
  const fields = data.firstWeight;
  const usual = FLAME_KINDS.find((kind) => kind.fields.join() === fields.join());
  if (!usual) FLAME_KINDS.push({ name: fields[0], fields, hue: 215, meaning: fields[0] });
  return usual ?? FLAME_KINDS[FLAME_KINDS.length - 1];
}

const FIRST_FLAME_KIND = firstFlameKind();

/**
 * The graph that says most about a line: what it holds if it leaks, or else its largest cost.
 * @param {FlameKind[]} kinds
 * @param {Stack[]} stacks those through the line
 * @param {Row | undefined} row
 * @param {Part} part
 */
function tellingKind(kinds, stacks, row, part) {
  const sums = stacks.reduce(addStack, {});
  const run = Math.max(data.elapsed, sumOf(part.totals, CPU_FIELDS));
  const footprint = profile.totals.n_peak_mb;
  const sizeShare = (/** @type {number} */ mb, /** @type {number} */ whole) =>
    mb >= NOTABLE_MB ? ratio(mb, whole) : 0;
  /** @type {Record<string, number>} by a kind's fields; of equals, the earlier is taken */
  const shares = {
    [CPU_FIELDS.join()]: ratio(sumOf(sums, CPU_FIELDS), run),
    gpu_sec: ratio(sums.gpu_sec ?? 0, run),
    wait_sec: Math.min(ratio(sums.wait_sec ?? 0, run), 1),
    await_sec: Math.min(ratio(sums.await_sec ?? 0, run), 1),
    held_mb: row?.leak ? Infinity : sizeShare(sums.held_mb, footprint),
    at_peak_mb: sizeShare(sums.at_peak_mb, footprint),
  };
  // Volume is a cost only through the time that it takes, so it is the last resort.
  shares.n_malloc_mb = Math.min(sizeShare(sums.n_malloc_mb, profile.totals.n_malloc_mb), 0.01);
  const candidates = Object.keys(shares).flatMap((key) =>
    kinds.filter((kind) => kind.fields.join() === key),
  );
  return heaviestFirst(candidates, (kind) => shares[kind.fields.join()])[0];
}

/**
 * @param {StackNode} node
 * @param {number} value
 */
function markedWeight(node, value) {
  const [field] = node.shape.fields;
  const { unit } = data.metrics[field];
  if (unit === "mb") return sizeMark(field, node.figures()) + formatSize(value);
  if (unit === "count") return value.toFixed(0);
  if (field === "gpu_sec") return GPU_MARK + formatSeconds(value);
  return (CPU_FIELDS.includes(field) ? inferredMark(node.figures()) : "") + formatSeconds(value);
}

/**
 * Colour tells the program's own code from libraries and C. Its shade only tells neighbours apart.
 * @param {StackNode} node
 */
function nodeColour({ frame, shape }) {
  const shade = [...(frame?.function ?? "")].reduce((sum, c) => sum + c.charCodeAt(0), 0) % 16;
  if (frame?.isOperation) return flameColour(OPERATION_HUE, 60);
  if (frame?.native) return flameColour(NATIVE_HUE + shade, 48);
  if (frame && filesByPath.has(frame.file)) return flameColour(shape.hue + shade - 8, 72);
  return flameColour(220, 8 + shade);
}

/** @param {() => StackNode} root */
function stackGraph(root) {
  /** @type {FlameGraph<StackNode>} */
  const graph = new FlameGraph(
    {
      children: (node) => node.children(),
      value: (node) => node.value,
      label: (node) => node.label(),
      colour: nodeColour,
      format: (value) => markedWeight(root(), value),
      describe: (node) =>
        [
          node.label(),
          `${markedWeight(node, node.value)}, ${formatShare(ratio(node.value, root().value))} of all`,
          node.frame?.file,
        ]
          .filter(Boolean)
          .join("\n"),
      source: (node) => sourceOpener(node.sourceFrame()),
      matching: (query) => {
        const { shape, stacks } = root();
        const isMatch = (/** @type {Frame | undefined} */ frame) =>
          frameLabel(frame, shape.byLine).toLowerCase().includes(query);
        return StackNode.rootOf(shape, stacksThrough(stacks, isMatch));
      },
    },
    address,
  );
  return graph;
}

/** @param {FlameKind} kind */
function flameLegend(kind) {
  const colours = {
    "Your code": flameColour(kind.hue, 72),
    Libraries: flameColour(220, 16),
    Native: flameColour(NATIVE_HUE + 8, 48),
  };
  return Object.entries(colours).map(([name, colour]) => {
    const key = legendKey(name, "");
    key.style.setProperty("--swatch", colour);
    return key;
  });
}

/**
 * If the address names a line, only the stacks through it are shown.
 * @param {Part} part
 */
function flamesView(part) {
  const { file, line } = address.subject();
  const stacks =
    file && line
      ? stacksThrough(part.stacks, (frame) => frame?.file === file.path && frame.line === line)
      : part.stacks;
  const kinds = FLAME_KINDS.filter((kind) => stacks.some((stack) => sumOf(stack, kind.fields) > 0));
  const restriction =
    file &&
    line > 0 &&
    element(
      "p",
      { class: "notice" },
      "Only the stacks through ",
      sourceLink(file, line, `${shortPath(file.path)}:${line}`),
      ". ",
      link(() => address.of("flames", { metric: address.get("metric") }), {}, "Show all"),
    );
  if (!kinds.length)
    return element("section", { class: "panel" }, restriction, "No stacks to show.");
  const row = part.lines.find((each) => each.file === file && each.line === line);
  const usual = (line && tellingKind(kinds, stacks, row, part)) || FIRST_FLAME_KIND;

  /** @type {StackNode} */
  let root;
  const graph = stackGraph(() => root);
  const legend = element("div", { class: "legend" });
  const kindButtons = kinds.map((kind) =>
    button(kind.name, () => change("metric", kind.name), { title: kind.meaning }),
  );
  const isByLine = () => address.get("by") !== "function";
  const isInverted = () => address.get("first") === "innermost";
  const skipsFramework = () => (address.get("frames") || USUAL_FRAMES) === "own";
  function show() {
    const kind =
      kinds.find(({ name }) => name === address.get("metric")) ??
      (kinds.includes(usual) ? usual : kinds[0]);
    kindButtons.forEach((each, i) => each.setAttribute("aria-pressed", `${kinds[i] === kind}`));
    fill(legend, flameLegend(kind));
    const shape = {
      fields: kind.fields,
      hue: kind.hue,
      byLine: isByLine(),
      inverted: isInverted(),
    };
    root = StackNode.rootOf(shape, skipsFramework() ? stacks.map(withoutFramework) : stacks);
    graph.show(root);
  }
  /**
   * @param {string} key
   * @param {string} value
   */
  function change(key, value) {
    address.set(key, value);
    show();
  }
  show();
  return element(
    "section",
    { class: "panel" },
    restriction,
    element(
      "div",
      { class: "toolbar" },
      element("div", { class: "segments", role: "group", "aria-label": "Weight" }, ...kindButtons),
      legend,
      element("span", { class: "spacer" }),
      element(
        "div",
        { class: "options" },
        checkbox("Skip the framework", skipsFramework(), (on) =>
          change("frames", on ? "own" : "all"),
        ),
        checkbox("By line", isByLine(), (on) => change("by", on ? "" : "function")),
        checkbox("Innermost first", isInverted(), (on) => change("first", on ? "innermost" : "")),
      ),
    ),
    graph.element,
  );
}
