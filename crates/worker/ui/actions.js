// The buttons that change something. Each first says what it will do, and waits for a confirmation.

/** @import { Plan } from "./api.js" */
/** @import { Child } from "./dom.js" */
import { call, connectorPath, messageOf } from "./api.js";
import { byId, h, render } from "./dom.js";
import { capitalized } from "./format.js";

/** @typedef {{text: Child[], carryOut: () => Promise<unknown>}} Proposal */

const SECONDS = 120;

/** @type {Record<string, {method: string, text: string} | undefined>} */
const OF_CONNECTORS = {
  pause: {
    method: "PUT",
    text: "It commits what it has read, and publishes nothing more until you resume it. Nothing is lost, as long as you do so before MySQL purges its binlog.",
  },
  resume: { method: "PUT", text: "It goes on from its checkpoint, and publishes every change that it has missed." },
  restart: { method: "POST", text: "It starts again from its checkpoint. Unless the cause is fixed, it stops there again." },
};

const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
const confirmButton = /** @type {HTMLButtonElement} */ (byId("dialog-confirm"));
byId("dialog-close").addEventListener("click", () => dialog.close());

/** Counts the openings of the dialog, so that a late answer for an earlier one is dropped. */
let opening = 0;

/**
 * @param {string} action
 * @param {string} connector
 * @param {string | undefined} table
 * @param {(notice: string) => void} onDone
 * @returns {Promise<void>}
 */
export async function propose(action, connector, table, onDone) {
  const own = ++opening;
  const verb = action === "cancel" ? "Cancel the work on" : capitalized(action);
  /** @type {(canConfirm: boolean, ...text: Child[]) => void} */
  const show = (canConfirm, ...text) => {
    if (own !== opening) return;
    render(byId("dialog-text"), ...text);
    confirmButton.disabled = !canConfirm;
  };
  /** @type {(error: unknown) => void} */
  const fail = (error) => show(false, h("p", { class: "bad" }, messageOf(error)));
  render(byId("dialog-title"), `${verb} ${table ?? connector}?`);
  render(confirmButton, action === "cancel" ? "Stop it" : verb);
  show(false, h("p", { class: "faint" }, "Working out what this would do…"));
  dialog.showModal();
  try {
    const { text, carryOut } = await (table === undefined ? forConnector(action, connector) : forTable(action, connector, table));
    if (own !== opening) return;
    confirmButton.onclick = () => {
      show(false, ...text);
      carryOut().then(() => {
        if (own === opening) dialog.close();
        onDone(`Requested: ${verb.toLowerCase()} ${table ?? connector}.`);
      }, fail);
    };
    show(true, ...text);
  } catch (error) {
    fail(error);
  }
}

/**
 * @param {string} action
 * @param {string} connector
 * @returns {Proposal}
 */
function forConnector(action, connector) {
  const known = OF_CONNECTORS[action];
  if (!known) throw new Error(`a connector cannot ${action}`);
  const carryOut = () => call(known.method, connectorPath(connector, action), { seconds: SECONDS });
  return { text: [h("p", {}, known.text)], carryOut };
}

/**
 * @param {string} action
 * @param {string} connector
 * @param {string} table
 * @returns {Promise<Proposal>}
 */
async function forTable(action, connector, table) {
  const path = connectorPath(connector, "tables", table, action);
  /** @type {Plan} */
  const { tables } = await call("POST", path, { body: { dry_run: true }, seconds: SECONDS });
  const text = tables.flatMap(({ consequences, warnings }) => [
    ...consequences.map((sentence) => h("p", {}, sentence)),
    ...warnings.map((warning) => h("p", { class: "warn" }, `Warning: ${warning}.`)),
  ]);
  // If the table is dropped while the dialog is open, the server then refuses to empty its topic.
  const confirm = tables.some((planned) => planned.empties_topic);
  return { text, carryOut: () => call("POST", path, { body: { confirm }, seconds: SECONDS }) };
}
