// A connector's tables. The server searches, sorts and pages them, so their number costs the page nothing.

/** @import { Progress, Table, TableList } from "./api.js" */
/** @import { Child } from "./dom.js" */
import { badge, button, fixSteps, h } from "./dom.js";
import { ago, capitalized, count, counted, duration } from "./format.js";

/** @typedef {{search: string, sort: string, reverse: boolean, offset: number}} Query */
/** @typedef {{query: Query, opened: Set<string>, canAct: boolean, isRunning: boolean, nowMillis: number}} Setting */

export const PAGE_SIZE = 50;

const COLUMNS = [
  { label: "Table", sort: "table", style: "" },
  { label: "State", sort: "state", style: "" },
  { label: "Lag", sort: "lag", style: "number" },
  { label: "Rows published", sort: "changes", style: "number wide" },
  { label: "Last change", sort: "last_change", style: "number wide" },
];

/**
 * @param {TableList | null} list Null until the first answer.
 * @param {string | null} fault Why the list is not current.
 * @param {Setting} setting
 * @returns {Element}
 */
export function tables(list, fault, setting) {
  const { query } = setting;
  const rows = (list?.tables ?? []).flatMap((table) => [row(table, setting), details(table, setting)]);
  const inTrouble = list?.needing_attention ?? 0;
  const head = COLUMNS.map(({ label, sort, style }) => {
    const order = (sort === "table") === query.reverse ? "descending" : "ascending";
    const sorter = button(label, "sort", { class: "plain", "data-sort": sort });
    return h("th", { class: style, "aria-sort": query.sort === sort && order }, sorter);
  });
  return h(
    "section",
    { class: "card", "data-key": "tables" },
    h(
      "div",
      { class: "bar" },
      h("h2", {}, list ? counted(list.total, "table") : "Tables"),
      inTrouble > 0 && h("span", { class: "badge bad" }, `${count(inTrouble)} in trouble`),
      h("input", { id: "search", class: "push", type: "search", placeholder: "Search", "aria-label": "Search the tables" }),
    ),
    fault && h("p", { class: "bad", "data-key": "fault", role: "alert" }, `The tables are not current: ${fault}`),
    h("table", {}, h("thead", {}, h("tr", {}, ...head)), h("tbody", {}, ...rows)),
    list ? pager(list, query) : !fault && h("p", { class: "faint" }, "Loading…"),
  );
}

/**
 * @param {TableList} list
 * @param {Query} query
 * @returns {Child}
 */
function pager({ matching, total }, { offset }) {
  if (matching === 0) return h("p", { class: "faint" }, total === 0 ? "There are no tables yet." : "No table matches.");
  const end = Math.min(matching, offset + PAGE_SIZE);
  return (
    matching > PAGE_SIZE &&
    h(
      "nav",
      { class: "bar", "aria-label": "Pages" },
      h("span", { class: "faint push" }, `${count(offset + 1)} to ${count(end)} of ${count(matching)}`),
      button("Previous", "previous", { disabled: offset === 0 }),
      button("Next", "next", { disabled: end === matching }),
    )
  );
}

/**
 * @param {Table} table
 * @param {Setting} setting
 * @returns {Element}
 */
function row(table, { opened, isRunning, nowMillis }) {
  const name = table.table;
  const toggle = button(name, "toggle", { class: "plain", "data-table": name, "aria-expanded": String(opened.has(name)) });
  const published = Object.values(table.changes).reduce((sum, rows) => sum + rows, 0);
  return h(
    "tr",
    { "data-key": `row ${name}` },
    h("th", { scope: "row" }, toggle),
    // A table of a connector that is not running makes no progress, whatever its phase.
    h("td", {}, badge(table.phase, isRunning || table.needs_attention), h("div", { class: "why" }, ...remark(table))),
    h("td", { class: "number" }, duration(table.lag_seconds)),
    h("td", { class: "number wide" }, count(published)),
    h("td", { class: "number wide" }, ago(table.last_change_millis, nowMillis)),
  );
}

/**
 * The one thing that is most worth knowing about the table.
 * @param {Table} table
 * @returns {Child[]}
 */
function remark({ phase, hold, flag, progress, verification, needs_attention }) {
  if (phase === "halted") return ["the connector halted at this table"];
  if (hold) return [hold.is_recovering ? "on its way back" : [hold.halt.code, hold.halt.column ?? []].flat().join(" in ")];
  if (progress?.deferred) return [h("span", { class: "bad" }, `put off: ${progress.deferred}`)];
  if (progress) {
    const { rows, rows_left } = progress;
    const bar = rows_left !== null && h("progress", { value: rows, max: rows + rows_left, "aria-label": "Rows read" });
    return [bar, progressText(progress)];
  }
  if (flag) return [flag.reason, flag.obstacle && h("span", { class: "bad" }, ", and it needs you")];
  if (needs_attention) return [h("span", { class: "bad" }, "its topic differs from it")];
  return [verification?.ended_millis === null && `verification ${verification.state}`];
}

/**
 * @param {Progress} progress
 * @returns {string}
 */
function progressText({ rows, rows_left, seconds_left, is_paused }) {
  if (rows === 0 && rows_left === null) return is_paused ? "paused" : "waiting for its turn";
  const read = rows_left ? `${count(rows)} of about ${count(rows + rows_left)} rows` : counted(rows, "row");
  if (is_paused) return `${read}, paused`;
  return seconds_left === null ? read : `${read}, ${duration(seconds_left)} left`;
}

/**
 * @param {Table} table
 * @param {Setting} setting
 * @returns {Child}
 */
function details(table, { opened, canAct, nowMillis }) {
  const { table: name, hold, progress, verification } = table;
  if (!opened.has(name)) return null;
  const isDropped = table.phase === "dropped";
  const actions = Object.entries({
    snapshot: !isDropped,
    resync: true,
    verify: !isDropped,
    migrate: !isDropped,
    cancel: progress?.can_be_cancelled ?? verification?.ended_millis === null,
  });
  const buttons = actions.map(([action, isPossible]) =>
    button(capitalized(action), action, { "data-table": name, disabled: !(canAct && isPossible) }),
  );
  const terms = Object.entries(facts(table, nowMillis)).filter(([, text]) => text);
  return h(
    "tr",
    { class: "details", "data-key": `details ${name}` },
    h(
      "td",
      { colspan: COLUMNS.length },
      h("dl", {}, ...terms.flatMap(([term, text]) => [h("dt", {}, term), h("dd", {}, text)])),
      hold && h("div", { "data-key": "fix" }, ...fixSteps(hold.halt.fix ?? [])),
      h("div", { class: "buttons", role: "group", "aria-label": `Actions on ${name}` }, ...buttons),
    ),
  );
}

/**
 * @param {Table} table
 * @param {number} nowMillis
 * @returns {Record<string, string | null>}
 */
function facts({ topic, schema_id, schema_version, changes, progress, flag, hold, ...table }, nowMillis) {
  const { last_resync: resync, verification } = table;
  const verified = verification?.ended_millis ? ` ${ago(verification.ended_millis, nowMillis)}` : "";
  const published = [
    counted(changes.create, "insert"),
    counted(changes.update, "update"),
    counted(changes.delete, "delete"),
    `${counted(changes.read, "row")} read`,
  ];
  const repairs = Object.entries(resync?.repaired ?? {}).map(([kind, rows]) => `${count(rows)} ${kind}`);
  return {
    Topic: topic ?? "chosen by each row",
    Schema: schema_id === null ? null : `version ${schema_version ?? "unknown"}, with the id ${schema_id}`,
    "Since the start": published.join(", "),
    "Last change": table.last_change_millis === null ? null : ago(table.last_change_millis, nowMillis),
    Reading: progress && `${progressText(progress)} (${progress.cause})`,
    [resync?.cause === "audit" ? "Last audit" : "Last resync"]:
      resync && `${ago(resync.ended_millis, nowMillis)}: ${counted(resync.rows, "row")} read, ${repairs.join(", ")}`,
    Verification: verification && `${verification.state}${verified}\n${verification.message ?? ""}`.trim(),
    Flagged: flag && [flag.reason, flag.obstacle ?? []].flat().join(". The flag stays, because "),
    Held: hold && `${hold.halt.code}: ${hold.halt.cause ?? ""}`,
  };
}
