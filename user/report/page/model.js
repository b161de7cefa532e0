// The profile, and sums over its figures.

const data = /** @type {PageData} */ (pageData());
const profile = data.profile;

const CPU_FIELDS = ["python_sec", "native_sec", "kernel_sec"];
/** What the percentages are shares of. */
const TIME_FIELDS = [...CPU_FIELDS, "idle_sec"];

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

const filesByPath = new Map(data.files.map((file) => [file.path, file]));

for (const file of data.files) {
  for (const row of [...file.lines, ...file.functions]) row.file = file;
}

/** @type {Map<SourceFile, Map<number, Row>>} filled as needed */
const linesByNumber = new Map();

/** @param {Place} place */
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
for (const stall of profile.stalls ?? []) {
  const row = rowAt(stall);
  if (row) row.stall = stall;
}

/**
 * @param {SourceFile} file
 * @param {number} line
 */
function sourceLine(file, line) {
  return (file.text[line - 1] ?? "").replace(/[\r\n]+$/, "");
}

/**
 * @param {Figures} sum
 * @param {Stack} stack
 */
function addStack(sum, stack) {
  for (const field in stack) {
    const metric = data.metrics[field];
    if (metric?.addsUp) sum[field] = (sum[field] ?? 0) + stack[field];
    else if (metric?.isError) sum[field] = Math.hypot(sum[field] ?? 0, stack[field]);
  }
  return sum;
}
