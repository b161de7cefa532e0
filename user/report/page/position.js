// Where the reader is in a view: how far it is scrolled, and what has the keyboard.

const POSITION_MARGIN_PX = 60;

const stage = element("main");

/** The address has two offsets for each of these. */
function scrollingBoxes() {
  return [stage, ...stage.querySelectorAll(".scroller, .files")];
}

/** The address has an index into these. */
function focusables() {
  return [...stage.querySelectorAll("a, button, input, select, [tabindex]")];
}

function notePosition() {
  const offsets = scrollingBoxes().flatMap((box) =>
    [box.scrollTop, box.scrollLeft].map(Math.round),
  );
  while (offsets.at(-1) === 0) offsets.pop();
  // Having scrolled back to the top is not the same as not having scrolled.
  address.set("scroll", offsets.join(".") || (address.get("scroll") && "0"));
  const focused = document.activeElement;
  if (focused && stage.contains(focused)) address.set("focus", `${focusables().indexOf(focused)}`);
}

/** For just before the address changes, so that Back returns to here. */
function savePosition() {
  notePosition();
  address.save();
}

/** Goes to where the address says; if it does not say, to the line that it names, or the costliest. */
function restorePosition() {
  const offsets = address.numbers("scroll");
  const focused = focusables()[address.index("focus")];
  const line = stage.querySelector("tr[aria-current]");
  const file = stage.querySelector(".files [aria-current=true]");
  scrollingBoxes().forEach((box, i) => box.scrollTo(offsets[2 * i + 1] ?? 0, offsets[2 * i] ?? 0));
  if (!offsets.length && !focused) {
    file?.scrollIntoView({ block: "nearest", inline: "nearest" });
    const costliest = stage.querySelector(".costliest");
    const edge = stage.getBoundingClientRect().bottom - POSITION_MARGIN_PX;
    const isBelow = costliest && costliest.getBoundingClientRect().bottom > edge;
    (line ?? (isBelow ? costliest : null))?.scrollIntoView({ block: "center" });
  }
  // The link that led here may have gone, and the keyboard's place with it.
  const isLost = document.activeElement === document.body;
  const target = focused ?? (isLost && (line?.querySelector("button") ?? file));
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

/** What the keys scroll: a table that fills the view scrolls by itself. */
function mainScroller() {
  const boxes = [stage, ...stage.querySelectorAll(".scroller")];
  return boxes.find((box) => box.scrollHeight > box.clientHeight + 1) ?? stage;
}

stage.addEventListener("scroll", notePosition, { capture: true });
stage.addEventListener("focusin", notePosition);
addEventListener(
  "click",
  ({ target }) => target instanceof Element && target.closest("a") && savePosition(),
  { capture: true },
);
