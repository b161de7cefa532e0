// The profile, and the part of it that a process or thread accounts for.

const data = /** @type {PageData} */ (pageData());
const profile = data.profile;

const CPU_FIELDS = ["python_sec", "native_sec", "kernel_sec"];
/** What the percentages are shares of. */
const TIME_FIELDS = [...CPU_FIELDS, "idle_sec"];
/** A stack's members that are no figures, or do not add up. */
const NOT_SUMMED = new Set(["thread", "frames", "gc_max_pause_sec", "n_gpu_peak_memory_mb"]);

/**
 * @param {Figures} figures
 * @param {string[]} fields
 */
function sumOf(figures, fields) {
  let sum = 0;
  for (const field of fields) sum += figures[field] ?? 0;
  return sum;
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} value
 */
function mostOf(items, value) {
  return items.reduce((most, item) => Math.max(most, value(item)), 0);
}

/**
 * The heaviest first. Each is weighed only once.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} weigh
 */
function heaviestFirst(items, weigh) {
  const weighed = items.map((item) => ({ item, weight: weigh(item) }));
  return weighed.sort((a, b) => b.weight - a.weight).map(({ item }) => item);
}

/** @param {string} path */
function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

const filesByPath = new Map(data.files.map((file) => [file.path, file]));

/** @type {Map<string, SourceFile | null>} null where several files have the name */
const filesByBaseName = new Map();
for (const file of data.files) {
  const name = baseName(file.path);
  filesByBaseName.set(name, filesByBaseName.has(name) ? null : file);
  for (const row of [...file.lines, ...file.functions]) row.file = file;
}

/** @type {Map<SourceFile, Map<number, Row>>} filled as needed */
const linesByNumber = new Map();

/** @param {{file: string, line: number}} place */
function rowAt(place) {
  const file = filesByPath.get(place.file);
  if (!file) return undefined;
  if (!linesByNumber.has(file))
    linesByNumber.set(file, new Map(file.lines.map((row) => [row.line, row])));
  return linesByNumber.get(file)?.get(place.line);
}

for (const leak of data.leaks) {
  const row = rowAt(leak);
  if (row) row.leak = leak;
}

/**
 * A file's name, with its directory if the name alone is vague.
 * @param {string} path
 */
function shortPath(path) {
  const name = baseName(path);
  const isVague = filesByBaseName.get(name) === null || name === "__init__.py";
  return isVague ? path.split("/").slice(-2).join("/") : name;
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

/**
 * @param {SourceFile} file
 * @param {number} line
 */
function sourceLine(file, line) {
  return (file.text[line - 1] ?? "").replace(/[\r\n]+$/, "");
}

/** @param {Thread} thread */
function threadName(thread) {
  return thread.tid ? `${thread.name} (${thread.tid})` : thread.name;
}

/** @param {Process} process */
function processName(process) {
  return process.pid ? `${process.pid} ${process.command}` : process.command;
}

/**
 * Lambdas and comprehensions count towards the nearest named function of their file.
 * @param {Stack} stack
 * @param {number} depth of the frame that the stack was charged to
 * @param {SourceFile} file
 */
function chargedFunction(stack, depth, file) {
  for (; depth >= 0; depth--) {
    const frame = profile.frames[stack.frames[depth]];
    if (frame.file !== file.path) continue;
    if (frame.function === "<module>") break;
    if (!frame.function.endsWith(">")) {
      const named = file.functions.filter((row) => row.name === frame.function);
      return named.filter((row) => row.line <= frame.line).at(-1) ?? named[0];
    }
  }
  return undefined;
}

/**
 * A stack was charged to its innermost frame that has a row. Returns its line and its function.
 * @param {Stack} stack
 * @returns {(Row | undefined)[]}
 */
function chargedRows(stack) {
  for (let depth = stack.frames.length - 1; depth >= 0; depth--) {
    const line = rowAt(profile.frames[stack.frames[depth]]);
    if (line) return [line, chargedFunction(stack, depth, line.file)];
  }
  return [];
}

/**
 * @param {Figures} sum
 * @param {Stack} stack
 */
function addStack(sum, stack) {
  for (const field in stack) {
    if (!NOT_SUMMED.has(field)) sum[field] = (sum[field] ?? 0) + stack[field];
  }
}

/** @type {Part} */
const wholeRun = {
  name: "",
  threads: profile.threads,
  stacks: profile.stacks,
  totals: profile.totals,
  outside: profile.outside,
  lines: data.files.flatMap((file) => file.lines),
  functions: data.files.flatMap((file) => file.functions),
};

/**
 * Sums lines and functions again from some threads' stacks. They get only figures that add up.
 * @param {string} name
 * @param {Thread[]} threads
 * @param {Figures} totals of the process or thread, which has a peak of its own
 * @returns {Part}
 */
function partOf(name, threads, totals) {
  const chosen = new Set(threads);
  const stacks = profile.stacks.filter((stack) => chosen.has(profile.threads[stack.thread]));
  const outside = {};
  /** @type {Map<Row, Row>} */
  const shares = new Map();
  for (const stack of stacks) {
    const rows = chargedRows(stack);
    if (!rows.length) addStack(outside, stack);
    for (const row of rows) {
      if (!row) continue;
      const { file, line, context } = row;
      const share = shares.get(row) ?? { file, line, name: row.name, context, figures: {} };
      shares.set(row, share);
      addStack(share.figures, stack);
    }
  }
  const rows = [...shares.values()];
  const lines = rows.filter((row) => row.name === undefined);
  const functions = rows.filter((row) => row.name !== undefined);
  return { name, threads, stacks, totals, outside, lines, functions };
}
