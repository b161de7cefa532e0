// Bars, legends and area charts. Their colours come from CSS classes, so they follow the theme.

/** @typedef {{name: string, ink: string, value: number}} Portion the value is in seconds */

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return append(withAttributes(made, attributes), children);
}

/**
 * A picture that stretches to its box. Its own coordinates are `width` by 1, with y upwards.
 * @param {string} className
 * @param {number} width
 * @param {Child[]} shapes
 */
function stretchedPicture(className, width, shapes) {
  const box = { viewBox: `0 -1 ${width} 1`, preserveAspectRatio: "none", "aria-hidden": "true" };
  return svgElement(
    "svg",
    { class: className, ...box },
    svgElement("g", { transform: "scale(1 -1)" }, ...shapes),
  );
}

/**
 * The area under a staircase, each of whose steps is 1 wide.
 * @param {number[]} heights from 0 to 1
 * @param {string} ink
 * @param {number} start
 */
function staircase(heights, ink, start = 0) {
  const steps = heights.map((height) => `V${height.toFixed(3)}h1`).join("");
  return svgElement("path", { class: ink, d: `M${start} 0${steps}V0Z` });
}

/**
 * @param {number[]} sizes
 * @param {string} className
 */
function areaChart(sizes, className) {
  const most = mostOf(sizes, (size) => size);
  const heights = sizes.map((size) => ratio(size, most));
  return stretchedPicture(`area ${className}`, sizes.length, [staircase(heights, "memory")]);
}

/**
 * @param {Portion[]} portions
 * @param {number} whole the value that fills the bar
 */
function stackedBar(portions, whole) {
  const pieces = portions.map(({ ink, value }) => {
    const piece = element("span", { class: ink });
    piece.style.width = `${100 * ratio(value, whole)}%`;
    return piece;
  });
  const title = portions
    .filter(({ value }) => value > 0)
    .map(({ name, value }) => `${name} ${formatSeconds(value)}`)
    .join(", ");
  return element("span", { class: "bar", role: "img", title }, ...pieces);
}

/**
 * @param {Figures} figures
 * @returns {Portion[]}
 */
function cpuPortions(figures) {
  return [
    { name: "Python", ink: "python", value: figures.python_sec ?? 0 },
    { name: "Native", ink: "native", value: figures.native_sec ?? 0 },
    { name: "Kernel", ink: "system", value: figures.kernel_sec ?? 0 },
  ];
}

/**
 * @param {string} name
 * @param {string} ink
 */
function legendKey(name, ink) {
  return element("span", { class: "key" }, element("span", { class: `swatch ${ink}` }), name);
}

/**
 * Names beside their figures.
 * @param {[Child, string][]} pairs
 */
function figureList(pairs) {
  return element(
    "dl",
    { class: "figures" },
    ...pairs.map(([name, text]) =>
      element("div", {}, element("dt", {}, name), element("dd", {}, text)),
    ),
  );
}
