// Writes numbers and times for a person to read.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/**
 * @param {number} number
 * @returns {string}
 */
export function count(number) {
  return WHOLE.format(number);
}

/**
 * @param {number} number
 * @param {string} noun In the singular.
 * @returns {string}
 */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {number | null} seconds
 * @returns {string}
 */
export function duration(seconds) {
  if (seconds === null) return "–";
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  if (seconds < 120) return `${seconds.toFixed(0)} s`;
  if (seconds < 7200) return `${(seconds / 60).toFixed(0)} min`;
  if (seconds < 172800) return `${(seconds / 3600).toFixed(0)} h`;
  return `${(seconds / 86400).toFixed(0)} days`;
}

/**
 * @param {number | null} seconds
 * @returns {string}
 */
export function purgeMargin(seconds) {
  return seconds !== null && seconds <= 0 ? "any moment" : duration(seconds);
}

/**
 * @param {number | null} rows
 * @returns {string}
 */
export function rate(rows) {
  if (rows === null) return "–";
  return `${rows < 10 ? rows.toFixed(1) : count(rows)} rows/s`;
}

/**
 * Both times are by the server's clock, which this machine's may not agree with.
 * @param {number | null} millis
 * @param {number} nowMillis
 * @returns {string}
 */
export function ago(millis, nowMillis) {
  return millis === null ? "–" : `${duration(Math.max(0, nowMillis - millis) / 1000)} ago`;
}

/**
 * @param {string} text
 * @returns {string}
 */
export function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
