// A request to optimise a line or function, for the reader to paste into an assistant.

const PROMPT_MAX_LINES = 150;
const PROMPT_NEARBY_LINES = 5;
const PROMPT_HOT_LINES = 8;
const TOAST_MS = 2500;

/**
 * @param {Row} row
 * @param {Part} part
 */
function rowInWords(row, part) {
  const figures = figuresInWords(row.figures, part).map(
    ([column, text]) => `${column.heading} ${text}`,
  );
  return figures.join(", ");
}

/** @param {NonNullable<Row["leaves"]>[number]} leaf */
function leafInWords(leaf) {
  return `${nativeLabel(leaf.function, leaf.module)} ${formatSeconds(leaf.seconds)}`;
}

/** @param {Leak} leak */
function leakInWords(leak) {
  const rate = `${leak.evidence === "blocks" ? "" : "~"}${formatSize(leak.rate)}/s`;
  return `Likely leak: keeps ${rate} (likelihood ${leak.likelihood.toFixed(2)})`;
}

/**
 * The first and last line to quote: all of the function or loop, or the part nearest to the row.
 * @param {Row} row
 */
function promptSpan(row) {
  const [start, end] = row.context ?? [
    Math.max(row.line - PROMPT_NEARBY_LINES, 1),
    Math.min(row.line + PROMPT_NEARBY_LINES, row.file.text.length),
  ];
  const first = Math.max(start, Math.min(row.line - PROMPT_MAX_LINES / 2, end - PROMPT_MAX_LINES));
  return [first, Math.min(end, first + PROMPT_MAX_LINES)];
}

/**
 * @param {Row} row
 * @param {Part} part
 */
function optimisationPrompt(row, part) {
  const [first, last] = promptSpan(row);
  const code = [];
  for (let line = first; line <= last; line++) {
    code.push(`${String(line).padStart(String(last).length)}  ${sourceLine(row.file, line)}`);
  }
  const fence = "`".repeat(mostOf(code.join().match(/`+/g) ?? [], (run) => run.length) + 3);
  const weight = (/** @type {Row} */ line) =>
    line === row ? Infinity : sumOf(line.figures, TIME_FIELDS);
  const quoted = part.lines.filter(
    (line) => line.file === row.file && line.line >= first && line.line <= last,
  );
  const lines = heaviestFirst(quoted, weight).slice(0, PROMPT_HOT_LINES);
  const measured = (row.name ? [row, ...lines] : lines).filter((each) => rowInWords(each, part));
  const columns = new Set(
    measured.flatMap((each) => figuresInWords(each.figures, part).map(([column]) => column)),
  );
  const subject = row.name ? `the function ${row.name}` : `line ${row.line}`;
  return [
    `Optimise ${subject} of ${row.file.path}, keeping its behaviour. Aim at the largest costs ` +
      "below, and say what each change should save.",
    "",
    `${fence}python`,
    ...code,
    fence,
    "",
    `Measured over a run of ${formatSeconds(data.elapsed)} on ` +
      `${profile.environment.python ?? "CPython"}${part.name && `, in ${part.name} only`}:`,
    ...measured.flatMap((each) => [
      `- ${each.name ?? `Line ${each.line}`}: ${rowInWords(each, part)}`,
      ...(each.leaves ? [`  Native time is in ${each.leaves.map(leafInWords).join(", ")}`] : []),
      ...(each.leak ? [`  ${leakInWords(each.leak)}`] : []),
    ]),
    "",
    ...[...columns].map((column) => `${column.heading}: ${column.meaning}.`),
    "~ marks an estimate and ≥ a lower bound. A line's figures include the library calls it makes.",
  ]
    .map((line) => visible(line).replaceAll("\u00a0", " "))
    .join("\n");
}

/**
 * For a browser that keeps pages from the clipboard.
 * @param {string} text
 */
function showForCopying(text) {
  const area = element("textarea", { readonly: "", rows: 24, "aria-label": "The prompt" }, text);
  const dialog = element(
    "dialog",
    { class: "panel" },
    element("p", {}, "The browser did not allow copying. Press Ctrl-C or ⌘C."),
    area,
    button("Close", () => dialog.close()),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  area.select();
}

/** @param {string} text */
async function copyPrompt(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    return showForCopying(text);
  }
  const toast = element("div", { class: "toast", role: "status" }, "Prompt copied");
  document.body.append(toast);
  setTimeout(() => toast.remove(), TOAST_MS);
}

/**
 * @param {Row} row
 * @param {Part} part
 */
function promptButton(row, part) {
  const label = `Copy an optimisation prompt for ${row.name ?? placeOf(row)}`;
  return button("Prompt", () => copyPrompt(optimisationPrompt(row, part)), {
    class: "prompt",
    title: label,
    "aria-label": label,
  });
}
