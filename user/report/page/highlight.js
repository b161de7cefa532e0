// Colours Python source, one line at a time.

const PYTHON_KEYWORDS = new Set(
  `False None True and as assert async await break class continue def del elif else except finally
  for from global if import in is lambda nonlocal not or pass raise return try while with yield`.split(
    /\s+/,
  ),
);
const PYTHON_TOKEN =
  /(?<comment>#.*)|[rRbBfFuUtT]{0,2}(?<quote>"""|'''|"|')|(?<number>\d[\w.]*)|(?<word>[\p{L}_][\p{L}\p{N}_]*)/gsu;
/** A longer line is data, not code: the rest of it is not shown. */
const MAX_LINE_SHOWN = 2000;

/**
 * Where the string that is open at `from` ends, or -1 if it goes on past this line.
 * @param {string} text
 * @param {number} from
 * @param {string} quote
 */
function endOfString(text, from, quote) {
  for (let at = from; at < text.length; at += text[at] === "\\" ? 2 : 1) {
    if (text.startsWith(quote, at)) return at + quote.length;
  }
  return -1;
}

/**
 * Calls `emit` for each token that has a colour. Returns the quote still open at the end, or "".
 * @param {string} text
 * @param {string} quote the one open at the start
 * @param {(kind: string, start: number, end: number) => void} emit
 */
function scanLine(text, quote, emit) {
  for (let start = 0, at = 0; ;) {
    if (quote) {
      at = endOfString(text, at, quote);
      emit("string", start, at < 0 ? text.length : at);
      if (at < 0) return quote.length === 3 || text.endsWith("\\") ? quote : "";
    }
    PYTHON_TOKEN.lastIndex = at;
    const match = PYTHON_TOKEN.exec(text);
    if (!match?.groups) return "";
    start = match.index;
    at = start + match[0].length;
    quote = match.groups.quote;
    if (match.groups.comment) emit("comment", start, at);
    else if (match.groups.number) emit("number", start, at);
    else if (PYTHON_KEYWORDS.has(match[0])) emit("keyword", start, at);
    else if (match.groups.word && text[at] === "(") emit("call", start, at);
  }
}

/** @type {Map<SourceFile, string[]>} the quote open at the start of each line, as far as is known */
const openQuotes = new Map();

/**
 * @param {SourceFile} file
 * @param {number} line
 * @param {boolean} indented
 */
function highlightedLine(file, line, indented) {
  const quotes = openQuotes.get(file) ?? [""];
  openQuotes.set(file, quotes);
  while (quotes.length < line) {
    quotes.push(scanLine(sourceLine(file, quotes.length), quotes[quotes.length - 1], () => {}));
  }
  const whole = indented ? sourceLine(file, line) : sourceLine(file, line).trimStart();
  const text = whole.slice(0, MAX_LINE_SHOWN);
  const code = element("code");
  let done = 0;
  scanLine(text, quotes[line - 1], (kind, start, end) => {
    const token = element("span", { class: `token-${kind}` }, text.slice(start, end));
    append(code, [text.slice(done, start), token]);
    done = end;
  });
  return append(code, [text.slice(done), whole.length > text.length && "…"]);
}
