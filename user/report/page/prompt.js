// A request to optimise a line or function, for the reader to paste into an assistant.

const PROMPT_MAX_LINES = 150;
const PROMPT_NEARBY_LINES = 5;
const PROMPT_HOT_LINES = 8;
const TOAST_MS = 2500;
const INFERRED_MEANING =
  "CPU time of threads or processes that ran no line in scope, charged to the line that they worked for";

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
  const scope = leak.isShared ? " in the whole run" : "";
  return `Likely leak: keeps ${rate}${scope} (likelihood ${leak.likelihood.toFixed(2)})`;
}

/** @param {Figures} figures */
function inferredInWords(figures) {
  return inferredMark(figures) && `~${formatSeconds(figures.inferred_sec)} in workers, inferred`;
}

/**
 * The lines to quote: all from `first` to `last`, or if those are too many, the first few and
 * those nearest to the costly ones.
 * @param {number} first
 * @param {number} last
 * @param {Row[]} costly
 */
function quotedLines(first, last, costly) {
  const all = Array.from({ length: last - first + 1 }, (_, i) => first + i);
  const centres = [first, ...costly.map((row) => row.line)];
  const nearness = (/** @type {number} */ line) =>
    -Math.min(...centres.map((centre) => Math.abs(line - centre)));
  return heaviestFirst(all, nearness)
    .slice(0, PROMPT_MAX_LINES)
    .sort((a, b) => a - b);
}

/**
 * Numbered lines, with a remark in place of each stretch that is left out.
 * @param {SourceFile} file
 * @param {number[]} lines
 * @param {number} last of the whole, which `lines` may stop short of
 */
function quotedCode(file, lines, last) {
  return lines.flatMap((line, i) => {
    const next = lines[i + 1] ?? last + 1;
    const text = `${String(line).padStart(String(last).length)}  ${sourceLine(file, line)}`;
    return next > line + 1 ? [text, `# ... lines ${line + 1} to ${next - 1} are left out`] : [text];
  });
}

/**
 * @param {Row} row
 * @param {Part} part
 */
function optimisationPrompt(row, part) {
  const [first, last] = row.context ?? [
    Math.max(row.line - PROMPT_NEARBY_LINES, 1),
    Math.min(row.line + PROMPT_NEARBY_LINES, row.file.text.length),
  ];
  const inside = part.lines.filter(
    (line) => line.file === row.file && line.line >= first && line.line <= last,
  );
  const weigh = costWeigher(inside, part);
  const ranked = heaviestFirst(inside, (line) => (line === row ? Infinity : weigh(line)));
  const lines = ranked.slice(0, PROMPT_HOT_LINES);
  const quoted = quotedLines(first, last, lines);
  const code = quotedCode(row.file, quoted, last);
  const fence = "`".repeat(mostOf(code.join().match(/`+/g) ?? [], (run) => run.length) + 3);
  const length = last - first + 1;
  const cut = `The code is cut: these are ${quoted.length} of its ${length} lines, around the costliest.`;
  const measured = (row.name ? [row, ...lines] : lines).filter((each) => rowInWords(each, part));
  const columns = new Set(
    measured.flatMap((each) => figuresInWords(each.figures, part).map(([column]) => column)),
  );
  const subject = row.name ? `the function ${row.name}` : `line ${row.line}`;
  return [
    `Optimise ${subject} of ${row.file.path}, keeping its behaviour. Aim at the largest costs ` +
      "below, and say what each change should save.",
    ...(quoted.length < length ? [cut] : []),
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
      ...(inferredMark(each.figures) ? [`  ${inferredInWords(each.figures)}`] : []),
      ...(each.stall ? [`  ${stallInWords(each.stall)}`] : []),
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
