/** Formatting of numbers and progress messages. */

/** @param {number} count */
export const formatInteger = (count) => count.toLocaleString("en");

/**
 * @param {number} count
 * @param {string} singular
 */
export function formatCount(count, singular, plural = `${singular}s`) {
  return `${formatInteger(count)} ${count === 1 ? singular : plural}`;
}

/**
 * Format with three decimals. A score below 1 never rounds to 1.000.
 * @param {number} score
 */
export const formatScore = (score) => (score < 1 ? Math.min(score, 0.999) : score).toFixed(3);

/**
 * Format `stage`, with a percentage unless `fraction` is null.
 * @param {string} stage
 * @param {number | null} fraction
 */
export function formatProgress(stage, fraction) {
  const percent = fraction === null ? "" : ` ${Math.floor(fraction * 100)}%`;
  return `${stage.charAt(0).toUpperCase()}${stage.slice(1)}…${percent}`;
}
