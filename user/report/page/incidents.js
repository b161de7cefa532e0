// What went wrong in the run: stalls of an event loop, and how a process ended.

/** @type {Record<string, string>} by a stall's cause */
const STALL_CAUSES = {
  blocked: "blocked",
  computed: "computing",
  collected: "collecting garbage",
  gil: "holding the GIL",
};

/** @param {Stall} stall */
function stallCause({ cause }) {
  return STALL_CAUSES[cause] ?? cause;
}

/**
 * Only a stall that blocks is timed exactly, and only with BPF.
 * @param {number} seconds
 * @param {Figures} stall
 */
function stallSeconds(seconds, { cause }) {
  return (cause !== "blocked" || profile.trust.from_user_space ? "~" : "") + formatSeconds(seconds);
}

/** @param {number} count */
function stallCount(count) {
  return (profile.trust.from_user_space && count > 1 ? "~" : "") + count.toLocaleString("en");
}

/** @param {Stall} stall */
function stallInWords(stall) {
  const times = stall.count > 1 ? `${stallCount(stall.count)} times` : "once";
  const length = `for ${stall.count > 1 ? "up to " : ""}${stallSeconds(stall.longest_sec, stall)}`;
  const scope = stall.isShared ? " in the whole run" : "";
  return `Stalled the event loop ${times}${scope}, ${length} (${stallCause(stall)})`;
}

/**
 * @param {string} heading
 * @param {string} meaning
 * @param {string} field
 * @param {Column["text"]} text
 * @returns {Column}
 */
function stallColumn(heading, meaning, field, text) {
  return { heading, meaning, text, value: (stall) => stall[field] ?? 0, notable: Number.MIN_VALUE };
}

/** @param {Part} part */
function stallsPanel(part) {
  const rows = (profile.stalls ?? []).map((stall) => ({ figures: stall, file: sourceOf(stall) }));
  if (!rows.length) return null;
  const place = (/** @type {Stall} */ { file, line }) =>
    file ? `${shortPath(file)}:${line}` : "[no line]";
  /** @type {TextColumn<(typeof rows)[number]>[]} */
  const labels = [
    {
      heading: "Place",
      className: "place",
      text: ({ figures }) => place(figures),
      content: ({ figures, file }) => [
        file ? sourceLink(file, figures.line, place(figures)) : place(figures),
      ],
    },
    {
      heading: "Code",
      className: "excerpt",
      text: ({ figures, file }) =>
        file ? sourceLine(file, figures.line).trim() : figures.function,
      content: ({ figures, file }) => [
        file ? highlightedLine(file, figures.line, false) : element("code", {}, figures.function),
      ],
    },
    plainLabel("Cause", "place", ({ figures }) => stallCause(figures)),
  ];
  const columns = [
    stallColumn("Total", "All of its stalls, by the wall clock", "total_sec", stallSeconds),
    stallColumn("Times", "Stalls of 100 ms or more", "count", stallCount),
    stallColumn("Longest", "Every task of the loop waited this long", "longest_sec", stallSeconds),
  ];
  const firstRows = SUMMARY_ROWS;
  const table = new SortableTable({ name: "stalls", rows, labels, columns, part, firstRows });
  const scope = part === wholeRun ? "" : ", of the whole run";
  return titledPanel(`Stalls of the event loop${scope}`, table.element);
}

/** @param {Ending} ending */
function endingMark({ status, signal, text }) {
  return element("span", { class: status || signal ? "ending bad" : "ending" }, text);
}
