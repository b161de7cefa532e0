// Building elements. Text only ever enters a page through these, as text nodes and attributes.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Puts a visible mark in place of each character that controls a terminal or reorders text.
 * @param {string} text
 */
function visible(text) {
  return text.replace(/[^\t\n -~\u00a0-\u2027\u202f-\u2065\u206a-\uffff]/g, (character) =>
    character < " " ? String.fromCharCode(0x2400 + character.charCodeAt(0)) : "\ufffd",
  );
}

/**
 * @template {Element} E
 * @param {E} parent
 * @param {Child[]} children
 */
function append(parent, children) {
  for (const child of children) {
    if (child) parent.append(typeof child === "string" ? visible(child) : child);
  }
  return parent;
}

/**
 * @template {Element} E
 * @param {E} parent
 * @param {Child[]} children
 */
function fill(parent, children) {
  parent.replaceChildren();
  return append(parent, children);
}

/**
 * @template {Element} E
 * @param {E} target
 * @param {Record<string, string | number>} attributes
 */
function withAttributes(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    target.setAttribute(name, visible(String(value)));
  }
  return target;
}

/**
 * The policy of the page forbids a `style` attribute: set `element.style` instead.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function element(tag, attributes = {}, ...children) {
  return append(withAttributes(document.createElement(tag), attributes), children);
}

/**
 * @param {Child} label
 * @param {() => void} act
 * @param {Record<string, string | number>} attributes
 */
function button(label, act, attributes = {}) {
  const made = element("button", { type: "button", ...attributes }, label);
  made.addEventListener("click", act);
  return made;
}

/**
 * @param {string} label
 * @param {boolean} checked
 * @param {(checked: boolean) => void} change
 */
function checkbox(label, checked, change) {
  const input = element("input", { type: "checkbox" });
  input.checked = checked;
  input.addEventListener("change", () => change(input.checked));
  return element("label", {}, input, label);
}

/**
 * @param {string} label
 * @param {(text: string) => void} change gets what was typed, in lower case
 */
function searchBox(label, change) {
  const input = element("input", { type: "search", placeholder: label, "aria-label": label });
  input.addEventListener("input", () => change(input.value.trim().toLowerCase()));
  return input;
}

/**
 * Shows a few lines of text beside the pointer while it is over `area`.
 * @param {HTMLElement} area
 * @param {(event: PointerEvent) => string} describe returns "" for nothing
 */
function addTooltip(area, describe) {
  const gap = 14;
  const tip = element("div", { class: "tooltip", role: "tooltip" });
  area.addEventListener("pointerleave", () => tip.remove());
  area.addEventListener("pointermove", (event) => {
    const text = describe(event);
    if (!text) return tip.remove();
    area.after(fill(tip, [text]));
    tip.style.left = "0";
    const left = Math.min(event.clientX + gap, innerWidth - tip.offsetWidth - 2 * gap);
    const fitsBelow = event.clientY + gap + tip.offsetHeight < innerHeight;
    tip.style.left = `${Math.max(left, 0)}px`;
    tip.style.top = `${event.clientY + (fitsBelow ? gap : -gap - tip.offsetHeight)}px`;
  });
}

/** Applies the system's theme, and returns a button that switches to the other one. */
function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const toggle = button("", () => apply(root.dataset.theme !== "dark"), { id: "theme" });
  /** @param {boolean} dark */
  function apply(dark) {
    root.dataset.theme = dark ? "dark" : "light";
    toggle.textContent = dark ? "Light theme" : "Dark theme";
  }
  system.addEventListener("change", () => apply(system.matches));
  apply(system.matches);
  return toggle;
}

/** @returns {unknown} the value that was written after page_begin() */
function pageData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "null");
}
