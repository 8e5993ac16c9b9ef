// The top of a connector's page: its state, its halt and its charts.

/** @import { Connector } from "./api.js" */
/** @import { Child } from "./dom.js" */
import { chart, samplesOf } from "./chart.js";
import { badge, button, fixSteps, h } from "./dom.js";
import { duration, purgeMargin, rate } from "./format.js";

/**
 * @param {Connector} connector
 * @param {boolean} canAct
 * @returns {Child[]}
 */
export function summary(connector, canAct) {
  const { name, state, worker } = connector;
  const samples = samplesOf(connector);
  const disabled = !canAct;
  return [
    h(
      "div",
      { class: "bar", "data-key": "title" },
      h("h1", {}, name),
      badge(state),
      worker && h("span", { class: "faint" }, `on ${worker}`),
      h(
        "div",
        { class: "buttons push" },
        ["halted", "failed"].includes(state) && button("Restart", "restart", { disabled, "data-key": "restart" }),
        ["paused", "stopped"].includes(state)
          ? button("Resume", "resume", { disabled })
          : state !== "halted" && button("Pause", "pause", { disabled }),
      ),
    ),
    fault(connector),
    h(
      "div",
      { class: "charts", "data-key": "charts" },
      chart("Lag", samples, "lag", duration),
      chart("Rate", samples, "rate", rate),
      chart("Purge margin", samples, "margin", purgeMargin),
    ),
  ];
}

/**
 * @param {Connector} connector
 * @returns {Child}
 */
function fault({ cause, fix }) {
  if (cause === null) return null;
  const [heading, ...facts] = cause.split("\n");
  const hasSteps = fix.length > 0;
  const shown = facts.filter((line) => !(hasSteps && /^ +(fix|then):/.test(line)));
  const pairs = shown.map((line) => /^ +(\w+): +(.*)$/.exec(line)?.slice(1) ?? ["", line]);
  return h(
    "section",
    { class: "card alarm", "data-key": "fault" },
    h("h2", { class: "bad" }, heading),
    h("dl", {}, ...pairs.flatMap(([label, text]) => [h("dt", {}, label), h("dd", {}, text)])),
    hasSteps && h("p", {}, "To fix it, apply these steps, and then start the connector again:"),
    ...fixSteps(fix),
  );
}
