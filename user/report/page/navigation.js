// The view and its subject are in the address, as in "#source?file=2&line=40", so Back works.

/** Whole, since in a notebook's frame "#view" alone would lead to the notebook's own address. */
const PAGE_ADDRESS = location.href.split("#")[0];

/**
 * @param {string} view
 * @param {SourceFile} file
 * @param {number} line 0 for none
 */
function addressOf(view, file, line) {
  return `${PAGE_ADDRESS}#${view}?file=${data.files.indexOf(file)}${line ? `&line=${line}` : ""}`;
}

/** @typedef {{view: string, file: SourceFile | undefined, line: number}} Address */

/** @returns {Address} */
function currentAddress() {
  const [view, query] = location.hash.slice(1).split("?");
  const parameters = new URLSearchParams(query);
  const file = data.files[Number(parameters.get("file") ?? NaN)];
  const line = Number(parameters.get("line"));
  return { view, file, line: file?.text[line - 1] === undefined ? 0 : line };
}

/**
 * @param {SourceFile} file
 * @param {number} line
 * @param {string} label
 */
function sourceLink(file, line, label) {
  return element("a", { href: addressOf("source", file, line), title: file.path }, label);
}

/**
 * What goes to a frame's source, or null if the page does not have it.
 * @param {Frame | undefined} frame
 */
function sourceOpener(frame) {
  const file = frame && filesByPath.get(frame.file);
  if (!file || file.text[frame.line - 1] === undefined) return null;
  return () => location.assign(addressOf("source", file, frame.line));
}

/**
 * A sentence, in which each "file.py:12" of the profile is a link.
 * @param {string} sentence
 * @returns {Child[]}
 */
function withLinks(sentence) {
  return sentence.split(/(?<=^|\s)(\S+:\d+)/).map((piece) => {
    const [, name, line] = /^(\S+):(\d+)$/.exec(piece) ?? [];
    const file = filesByPath.get(name) ?? filesByBaseName.get(name);
    return file ? sourceLink(file, Number(line), piece) : piece;
  });
}
