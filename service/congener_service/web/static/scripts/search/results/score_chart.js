/** A step chart of score by rank. */

import { createElement, createSvgElement } from "../../dom.js";
import { formatInteger, formatScore } from "../../format.js";

/**
 * Return the contents of the chart's figure.
 * @param {number[]} scores In descending order; not empty.
 * @param {(index: number) => void} onSelect Called with the index of the clicked hit.
 */
export function createScoreChart(scores, onSelect) {
  const range = `${formatScore(scores[0])} to ${formatScore(scores[scores.length - 1])}`;
  const valueLabel = createElement("span", { class: "align-end" }, range);
  const stepPath = scores
    .map((score, index) => `${index ? "V" : "M0 "}${1 - score}H${index + 1}`)
    .join("");
  const marker = createSvgElement("path", { class: "marker" });
  const chart = createSvgElement(
    "svg",
    {
      viewBox: `0 0 ${scores.length} 1`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `Scores fall from ${range}`,
    },
    createSvgElement("path", {
      class: "gridlines",
      d: [0, 0.5, 1].map((y) => `M0 ${y}H${scores.length}`).join(""),
    }),
    createSvgElement("path", { class: "area", d: `${stepPath}V1H0Z` }),
    createSvgElement("path", { class: "line", d: stepPath }),
    marker,
  );

  /** @param {MouseEvent} event */
  const getHitIndex = ({ clientX }) => {
    const { left, width } = chart.getBoundingClientRect();
    return Math.max(
      0,
      Math.min(scores.length - 1, Math.floor(((clientX - left) / width) * scores.length)),
    );
  };
  chart.addEventListener("click", (event) =>
    onSelect(getHitIndex(/** @type {MouseEvent} */ (event))),
  );
  chart.addEventListener("pointermove", (event) => {
    const index = getHitIndex(/** @type {MouseEvent} */ (event));
    marker.setAttribute("d", `M${index + 0.5} 0V1`);
    valueLabel.textContent = `${formatScore(scores[index])} at rank ${formatInteger(index + 1)}`;
  });
  chart.addEventListener("pointerleave", () => {
    marker.removeAttribute("d");
    valueLabel.textContent = range;
  });
  return [
    createElement("figcaption", { class: "row" }, "Score by rank", valueLabel),
    createAxis("scores", ["1", "0.5", "0"]),
    chart,
    createAxis("ranks", ["1", formatInteger(scores.length)]),
  ];
}

/**
 * @param {string} name
 * @param {string[]} labels
 */
function createAxis(name, labels) {
  const ticks = labels.map((label) => createElement("span", {}, label));
  return createElement("div", { class: `axis ${name}`, "aria-hidden": "true" }, ...ticks);
}
