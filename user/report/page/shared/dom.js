// Building elements. Text only ever enters a page through these, as text nodes and attributes.

/** @typedef {Node | string | false | null | undefined} Child */
/**
 * Where a control keeps what the reader chose: the page's address, or just a Map.
 * @typedef {{get(key: string): string | undefined, set(key: string, value: string): void}} Settings
 */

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
  const input = element("input", { type: "checkbox", autocomplete: "off" });
  input.checked = checked;
  input.addEventListener("change", () => change(input.checked));
  return element("label", {}, input, label);
}

/**
 * @param {string} label
 * @param {Settings} settings
 * @param {() => void} change can ask searchQuery()
 */
function searchBox(label, settings, change) {
  const attributes = { placeholder: label, "aria-label": label, autocomplete: "off" };
  const input = element("input", { type: "search", ...attributes });
  input.value = settings.get("search") ?? "";
  input.addEventListener("input", () => {
    settings.set("search", input.value);
    change();
  });
  return input;
}

/**
 * What is in the search box, in lower case.
 * @param {Settings} settings
 */
function searchQuery(settings) {
  return (settings.get("search") ?? "").trim().toLowerCase();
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

/**
 * Applies the chosen theme or else the system's, and returns a button that switches to the other.
 * @param {Settings} settings
 */
function themeButton(settings = new Map()) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (settings.get("theme") ? settings.get("theme") === "dark" : system.matches);
  const change = () => {
    settings.set("theme", isDark() ? "light" : "dark");
    apply();
  };
  const toggle = button("", change, { id: "theme" });
  function apply() {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    toggle.textContent = isDark() ? "Light theme" : "Dark theme";
  }
  system.addEventListener("change", apply);
  addEventListener("hashchange", apply);
  apply();
  return toggle;
}

/** @returns {unknown} the value that was written after page_begin() */
function pageData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "null");
}
