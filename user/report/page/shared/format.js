// Figures as text, to three significant digits.

/**
 * @param {number} value
 * @param {string} unit
 */
function threeDigits(value, unit) {
  return `${value.toFixed(Number(value < 99.95) + Number(value < 9.995))}\u00a0${unit}`;
}

/** @param {number} seconds */
function formatSeconds(seconds) {
  if (seconds > 0 && seconds < 0.0005) return "<1\u00a0ms";
  if (seconds < 0.0995) return `${(seconds * 1000).toFixed(0)}\u00a0ms`;
  return seconds < 36000 ? threeDigits(seconds, "s") : threeDigits(seconds / 3600, "h");
}

/** @param {number} mb */
function formatSize(mb) {
  if (mb > 0 && mb < 0.5 / 1024) return "<1\u00a0KB";
  if (mb < 999.5 / 1024) return `${(mb * 1024).toFixed(0)}\u00a0KB`;
  if (mb < 999.5) return threeDigits(mb, "MB");
  return mb < 999.5 * 1024 ? threeDigits(mb / 1024, "GB") : threeDigits(mb / 1024 ** 2, "TB");
}

/** @param {number} share from 0 to 1 */
function formatShare(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return `${(100 * share).toFixed(share < 0.9995 ? 1 : 0)}%`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function ratio(part, whole) {
  return whole > 0 ? part / whole : 0;
}

/**
 * @param {number} count
 * @param {string} one
 * @param {string} many
 */
function counted(count, one, many = `${one}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
}
