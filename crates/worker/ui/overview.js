// The list of connectors and workers.

/** @import { Connector, Status } from "./api.js" */
/** @import { Child } from "./dom.js" */
import { samplesOf } from "./chart.js";
import { badge, h } from "./dom.js";
import { counted, duration, purgeMargin, rate } from "./format.js";

/**
 * @param {Status} status
 * @returns {Child[]}
 */
export function overview({ connectors, workers }) {
  const head = h(
    "tr",
    {},
    h("th", {}, "Connector"),
    h("th", {}, "State"),
    h("th", { class: "number" }, "Lag"),
    h("th", { class: "number wide" }, "Rate"),
    h("th", { class: "number wide" }, "Purge margin"),
    workers.length > 0 && h("th", { class: "wide" }, "Worker"),
  );
  const sorted = connectors.toSorted((one, other) => Number(isInTrouble(other)) - Number(isInTrouble(one)));
  const rows = sorted.map((connector) => connectorRow(connector, workers.length > 0));
  return [
    h(
      "section",
      { class: "card", "data-key": "connectors" },
      h("h1", {}, "Connectors"),
      rows.length > 0
        ? h("table", {}, h("thead", {}, head), h("tbody", {}, ...rows))
        : h("p", { class: "faint" }, "There are no connectors yet. POST /connectors creates one."),
    ),
    workers.length > 0 && workerList(workers, connectors),
  ];
}

/**
 * @param {Connector} connector
 * @returns {boolean}
 */
function isInTrouble({ state, held_tables, blocked_tables, deferred_tables }) {
  const isDown = ["halted", "failed", "retrying", "unassigned"].includes(state);
  return isDown || held_tables + blocked_tables + deferred_tables > 0;
}

/**
 * @param {Connector} connector
 * @param {boolean} hasWorkers
 * @returns {Element}
 */
function connectorRow(connector, hasWorkers) {
  /** @type {[number, string][]} */
  const counts = [
    [connector.held_tables, "held"],
    [connector.blocked_tables, "flagged until you act"],
    [connector.deferred_tables, "put off"],
    [connector.snapshot_tables, "to snapshot"],
    [connector.resync_tables, "resyncing"],
  ];
  const notes = counts.filter(([tables]) => tables > 0).map(([tables, text]) => `${counted(tables, "table")} ${text}`);
  const { halt, halted_table } = connector;
  const cause = halt ? [halt, halted_table ?? []].flat().join(" in ") : connector.cause?.split("\n")[0];
  return h(
    "tr",
    { "data-key": connector.name },
    h("th", { scope: "row" }, link(connector)),
    h("td", {}, badge(connector.state), h("div", { class: "why" }, cause ?? notes.join(", "))),
    h("td", { class: "number" }, duration(connector.lag_seconds)),
    h("td", { class: "number wide" }, rate(samplesOf(connector).at(-1)?.rate ?? null)),
    h("td", { class: "number wide" }, purgeMargin(connector.purge_margin_seconds)),
    hasWorkers && h("td", { class: "wide" }, connector.worker ?? "–"),
  );
}

/**
 * @param {string[]} workers
 * @param {Connector[]} connectors
 * @returns {Element}
 */
function workerList(workers, connectors) {
  const rows = workers.map((worker) => {
    const links = connectors.filter((connector) => connector.worker === worker).flatMap((it) => [", ", link(it)]);
    const cell = links.length > 0 ? links.slice(1) : ["none"];
    return h("tr", { "data-key": worker }, h("th", { scope: "row" }, worker), h("td", {}, ...cell));
  });
  const head = h("tr", {}, h("th", {}, "Worker"), h("th", {}, "Connectors"));
  return h(
    "section",
    { class: "card", "data-key": "workers" },
    h("h2", {}, "Workers"),
    h("table", {}, h("thead", {}, head), h("tbody", {}, ...rows)),
  );
}

/**
 * @param {Connector} connector
 * @returns {Element}
 */
function link({ name }) {
  return h("a", { href: `#/connectors/${encodeURIComponent(name)}` }, name);
}
