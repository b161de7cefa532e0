// Links between the views.

/** @type {WeakMap<Element, () => string>} */
const linkTargets = new WeakMap();

/**
 * @param {() => string} target asked again whenever a lasting setting changes
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
function link(target, attributes, ...children) {
  const made = element("a", { href: target(), ...attributes }, ...children);
  linkTargets.set(made, target);
  return made;
}

/** @param {Iterable<Element>} links */
function refreshLinks(links) {
  for (const each of links) each.setAttribute("href", linkTargets.get(each)?.() ?? "");
}

/**
 * @param {string} view
 * @param {SourceFile} file
 * @param {number} line
 */
function addressOfLine(view, file, line) {
  return address.of(view, { file: data.files.indexOf(file), line });
}

/**
 * @param {SourceFile} file
 * @param {number} line
 * @param {string} label
 */
function sourceLink(file, line, label) {
  return link(
    () => addressOfLine("source", file, line),
    { title: file.path },
    element("bdi", {}, label),
  );
}

/**
 * The file of a place, if the page has the text of that line.
 * @param {Place | undefined} place
 */
function sourceOf(place) {
  const file = place && filesByPath.get(place.file);
  return file?.text[(place?.line ?? 0) - 1] === undefined ? undefined : file;
}

/**
 * What goes to a place's source, or null if the page does not have it.
 * @param {Place | undefined} place
 */
function sourceOpener(place) {
  const file = sourceOf(place);
  if (!file || !place) return null;
  return () => {
    savePosition();
    location.assign(addressOfLine("source", file, place.line));
  };
}

/**
 * A sentence, in which each "file.py:12" of the profile is a link.
 * @param {string} sentence
 * @returns {Child[]}
 */
function withLinks(sentence) {
  return sentence.split(/(?<=^|[\s(])([^\s(]+:\d+)/).map((piece) => {
    const [, name, line] = /^(\S+):(\d+)$/.exec(piece) ?? [];
    const file = name && fileNamed(name, Number(line));
    return file ? sourceLink(file, Number(line), `${shortPath(file.path)}:${line}`) : piece;
  });
}
