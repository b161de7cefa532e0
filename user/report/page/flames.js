// The flame graphs: one for each weight that the profile has.

/** @typedef {{name: string, fields: string[], hue: number, meaning: string}} FlameKind */

/** @type {FlameKind[]} */
const FLAME_KINDS = [
  { name: "CPU", fields: CPU_FIELDS, hue: 215, meaning: "time on a CPU" },
  { name: "Wall", fields: [...CPU_FIELDS, "wait_sec"], hue: 200, meaning: "CPU time plus waiting" },
  { name: "Waiting", fields: ["wait_sec"], hue: 24, meaning: "time off the CPU" },
  { name: "GIL", fields: ["gil_wait_sec"], hue: 355, meaning: "time waiting for the GIL" },
  { name: "GC", fields: ["gc_sec"], hue: 320, meaning: "time in the cycle collector" },
  { name: "Awaits", fields: ["await_sec"], hue: 190, meaning: "time that tasks were suspended" },
  { name: "Allocated", fields: ["n_malloc_mb"], hue: 265, meaning: "bytes allocated in all" },
  { name: "Held", fields: ["held_mb"], hue: 280, meaning: "bytes still held at the end" },
  { name: "Copied", fields: ["copy_mb"], hue: 245, meaning: "bytes in large copies" },
  { name: "GPU", fields: ["gpu_sec"], hue: 85, meaning: "GPU utilisation times seconds" },
];
const NATIVE_HUE = 155;

/** The kind that --metric asked for, which may be none of the usual ones. */
function firstFlameKind() {
  const fields = data.firstWeight;
  const usual = FLAME_KINDS.find((kind) => kind.fields.join() === fields.join());
  if (!usual) FLAME_KINDS.push({ name: fields[0], fields, hue: 215, meaning: fields[0] });
  return usual ?? FLAME_KINDS[FLAME_KINDS.length - 1];
}

/** These outlast a change of view or of filter. */
const flameSettings = { kind: firstFlameKind(), byLine: true, inverted: false };

/**
 * @param {StackNode} node
 * @param {number} value
 */
function markedWeight(node, value) {
  const [field] = node.shape.fields;
  if (field.endsWith("_mb")) return sizeMark(field, node.figures()) + formatSize(value);
  if (!field.endsWith("_sec") || field === "gpu_mb_sec") return value.toFixed(0);
  if (field === "gpu_sec") return GPU_MARK + formatSeconds(value);
  return (CPU_FIELDS.includes(field) ? inferredMark(node.figures()) : "") + formatSeconds(value);
}

/**
 * Colour tells the program's own code from libraries and C. Its shade only tells neighbours apart.
 * @param {StackNode} node
 */
function nodeColour({ frame, shape }) {
  const shade = [...(frame?.function ?? "")].reduce((sum, c) => sum + c.charCodeAt(0), 0) % 16;
  if (frame?.native) return flameColour(NATIVE_HUE + shade, 48);
  if (frame && filesByPath.has(frame.file)) return flameColour(shape.hue + shade - 8, 72);
  return flameColour(220, 8 + shade);
}

/** @param {() => StackNode} root */
function stackGraph(root) {
  /** @type {FlameGraph<StackNode>} */
  const graph = new FlameGraph({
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
    source: (node) => sourceOpener(node.sourceFrame),
    matching: (query) => {
      const { shape, stacks } = root();
      const isMatch = (/** @type {Frame | undefined} */ frame) =>
        frameLabel(frame, shape.byLine).toLowerCase().includes(query);
      return StackNode.rootOf(shape, stacksThrough(stacks, isMatch));
    },
  });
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
 * @param {Part} part
 * @param {Address} address with a line, only the stacks through it are shown
 */
function flamesView(part, { file, line }) {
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
      element("a", { href: `${PAGE_ADDRESS}#flames` }, "Show all"),
    );
  if (!kinds.length)
    return element("section", { class: "panel" }, restriction, "No stacks to show.");
  const settings = { ...flameSettings };
  if (!kinds.includes(settings.kind)) settings.kind = kinds[0];

  /** @type {StackNode} */
  let root;
  const graph = stackGraph(() => root);
  const legend = element("div", { class: "legend" });
  const kindButtons = kinds.map((kind) =>
    button(kind.name, () => show({ kind }), { title: `Width is ${kind.meaning}` }),
  );
  /** @param {Partial<typeof flameSettings>} changes */
  function show(changes) {
    Object.assign(flameSettings, changes);
    const { kind, byLine, inverted } = Object.assign(settings, changes);
    kindButtons.forEach((each, i) => each.setAttribute("aria-pressed", `${kinds[i] === kind}`));
    fill(legend, flameLegend(kind));
    root = StackNode.rootOf({ fields: kind.fields, hue: kind.hue, byLine, inverted }, stacks);
    graph.show(root);
  }
  show({});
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
      checkbox("By line", flameSettings.byLine, (byLine) => show({ byLine })),
      checkbox("Innermost first", flameSettings.inverted, (inverted) => show({ inverted })),
    ),
    graph.element,
  );
}
