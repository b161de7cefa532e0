// The keys that work in every view.

const KEY_SCROLL_PX = 40;
const KEY_SCROLL_PAGE = 0.85;

/**
 * The page itself never scrolls, so a browser scrolls only while the keyboard is inside the view.
 * @param {KeyboardEvent} event
 * @param {Element} target
 * @returns {boolean} whether it took the key
 */
function scrollByKey(event, target) {
  const box = mainScroller();
  const page = KEY_SCROLL_PAGE * box.clientHeight;
  /** @type {Record<string, number>} */
  const distances = { PageDown: page, PageUp: -page };
  if (!target.matches("input[type=search], select")) {
    Object.assign(distances, { ArrowDown: KEY_SCROLL_PX, ArrowUp: -KEY_SCROLL_PX });
    Object.assign(distances, { End: box.scrollHeight, Home: -box.scrollHeight });
  }
  if (!target.matches("input, select, button")) distances[" "] = event.shiftKey ? -page : page;
  if (!distances[event.key] || (box.contains(target) && !target.matches("input"))) return false;
  // Firefox lets a list take these keys, whatever the page says.
  if (target instanceof HTMLSelectElement) target.blur();
  box.scrollBy(0, distances[event.key]);
  return true;
}

/**
 * @param {KeyboardEvent} event
 * @param {Element} target
 * @returns {boolean} whether it took the key
 */
function takeShortcut(event, target) {
  if (target.matches("input[type=search]")) return false;
  const tab = tabs[Number(event.key) - 1];
  const search = event.key === "/" && stage.querySelector("input[type=search]");
  if (search instanceof HTMLElement) search.focus();
  tab?.focus();
  tab?.click();
  return Boolean(tab || search);
}

addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey) return;
  if (!(target instanceof Element) || target.closest("dialog")) return;
  if (scrollByKey(event, target) || takeShortcut(event, target)) event.preventDefault();
});
