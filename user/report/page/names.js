// What files, functions, threads and processes are called.

const NO_FRAMES = "[no Python frames]";

/** @param {string} path */
function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

const fileNames = new Map(data.names.map(([path, name, inPackage]) => [path, { name, inPackage }]));

/** @type {Map<string, string[]>} every Python file's path, by its last part */
const pathsByBaseName = new Map();
for (const path of fileNames.keys()) {
  const namesakes = pathsByBaseName.get(baseName(path)) ?? [];
  pathsByBaseName.set(baseName(path), namesakes);
  namesakes.push(path);
}

/**
 * @param {string} path
 * @param {string} end whole parts of a path
 */
function pathEndsWith(path, end) {
  return path === end || path.endsWith(`/${end}`);
}

/** @type {Map<string, string>} filled as needed */
const shortPaths = new Map();

/**
 * A file's name in the text report, with more of its path if another frame's file has that name.
 * @param {string} path
 */
function shortPath(path) {
  const known = shortPaths.get(path);
  if (known) return known;
  const parts = path.split("/");
  const name = fileNames.get(path)?.name ?? baseName(path);
  const twins = (pathsByBaseName.get(baseName(path)) ?? []).filter(
    (other) => other !== path && fileNames.get(other)?.name === name,
  );
  const ending = (/** @type {number} */ count) => parts.slice(-count).join("/");
  let count = name.split("/").length;
  while (count < parts.length && twins.some((twin) => pathEndsWith(twin, ending(count)))) count++;
  shortPaths.set(path, ending(count));
  return ending(count);
}

/** @param {Frame | undefined} frame */
function packageOf(frame) {
  return frame ? (fileNames.get(frame.file)?.inPackage ?? baseName(frame.file)) : NO_FRAMES;
}

/**
 * The one file that a finding can mean.
 * @param {string} name a path, or its end
 * @param {number} line
 */
function fileNamed(name, line) {
  const paths = (pathsByBaseName.get(baseName(name)) ?? []).filter((p) => pathEndsWith(p, name));
  const meant = paths.length > 1 ? paths.filter((file) => rowAt({ file, line })) : paths;
  return meant.length === 1 ? filesByPath.get(meant[0]) : undefined;
}

/**
 * Without the tag that makes an extension's name too long to read.
 * @param {string} name of a C function or its library
 */
function shortNativeName(name) {
  return name.replace(/\.cpython-[\w-]+\.so/, "");
}

/**
 * A function with no symbol is named after its library already.
 * @param {string} name
 * @param {string} library
 */
function nativeLabel(name, library) {
  const short = shortNativeName(name);
  if (!library || name.startsWith(`${baseName(library)}+`)) return short;
  return `${short} (${shortNativeName(baseName(library))})`;
}

/** @param {Row} row */
function placeOf(row) {
  return `${shortPath(row.file.path)}:${row.line}`;
}

/** @param {Thread} thread */
function threadName(thread) {
  return thread.tid ? `${thread.name} (${thread.tid})` : thread.name;
}

/** @param {Process} process */
function processName(process) {
  const role = profile.processes.length > 1 && process.role && `${process.role}:`;
  return [process.pid, role, process.command.replace(/^\S*\//, "")].filter(Boolean).join(" ");
}
