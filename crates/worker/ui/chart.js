// Keeps the last minutes of each connector's figures, and draws them.

/** @import { Connector } from "./api.js" */
import { h } from "./dom.js";
import { duration } from "./format.js";

/** @typedef {{millis: number, rows: number, lag: number | null, rate: number | null, margin: number | null}} Sample */

const LONGEST_MILLIS = 5 * 60_000;
const SHORTEST_MILLIS = 30_000;
/** A line is broken across a longer time, in which the server was not reached. */
const GAP_MILLIS = 15_000;

/** @type {Map<string, Sample[]>} */
const histories = new Map();

/**
 * Another worker's figures change only every few seconds, so a rate goes by the time that they were taken.
 * @param {Connector} connector
 * @returns {void}
 */
export function record(connector) {
  const millis = connector.taken_millis;
  const samples = samplesOf(connector).filter((sample) => sample.millis > millis - LONGEST_MILLIS);
  const last = samples.at(-1);
  if (millis <= (last?.millis ?? 0)) return;
  const rows = Object.values(connector.rows).reduce((sum, number) => sum + number, 0);
  // The counters start again when a connector moves or its process restarts.
  const rate = last && rows >= last.rows ? ((rows - last.rows) * 1000) / (millis - last.millis) : null;
  const sample = { millis, rows, rate, lag: connector.lag_seconds, margin: connector.purge_margin_seconds };
  histories.set(connector.name, [...samples, sample]);
}

/**
 * @param {Connector} connector
 * @returns {Sample[]}
 */
export function samplesOf(connector) {
  return histories.get(connector.name) ?? [];
}

/**
 * The vertical axis starts at zero.
 * @param {string} title
 * @param {Sample[]} samples
 * @param {"lag" | "rate" | "margin"} figure
 * @param {(value: number | null) => string} format
 * @returns {Element}
 */
export function chart(title, samples, figure, format) {
  const end = samples.at(-1)?.millis ?? 0;
  const width = Math.max(SHORTEST_MILLIS, end - (samples[0]?.millis ?? end));
  const peak = Math.max(0, ...samples.map((sample) => sample[figure] ?? 0));
  /** @type {[number, number][][]} */
  const lines = [];
  let previous = Number.NEGATIVE_INFINITY;
  for (const { millis, [figure]: value } of samples) {
    if (value === null) continue;
    if (millis - previous > GAP_MILLIS) lines.push([]);
    lines.at(-1)?.push([100 - ((end - millis) / width) * 100, 100 - (Math.max(0, value) / Math.max(1, peak)) * 92]);
    previous = millis;
  }
  const line = lines.map((points) => `M${points[0]}L${points.join(" ")}`);
  const area = lines.map((points, index) => `${line[index]}V100H${points[0]?.[0]}Z`);
  const [span, highest] = [`last ${duration(width / 1000)}`, lines.length > 0 && `peak ${format(peak)}`];
  return h(
    "figure",
    { class: "card chart", "data-key": figure },
    h("figcaption", {}, h("span", { class: "faint" }, title), h("strong", {}, format(samples.at(-1)?.[figure] ?? null))),
    h(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${title} in the ${span}` },
      h("path", { class: "area", d: area.join("") }),
      h("path", { class: "line", d: line.join("") }),
    ),
    h("small", {}, h("span", {}, span), h("span", {}, highest)),
  );
}
