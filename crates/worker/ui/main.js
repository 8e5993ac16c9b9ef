// Holds the page's state, polls the server, and passes each event on.

/** @import { Status, TableList } from "./api.js" */
/** @import { Query } from "./tables.js" */
import { propose } from "./actions.js";
import { ApiError, call, connectorPath, hasToken, messageOf, useToken } from "./api.js";
import { record } from "./chart.js";
import { summary } from "./connector.js";
import { byId, h, render } from "./dom.js";
import { capitalized } from "./format.js";
import { overview } from "./overview.js";
import { PAGE_SIZE, tables } from "./tables.js";

/**
 * What belongs to the connector that is open.
 * @typedef {object} Page
 * @property {string} name
 * @property {Query} query
 * @property {Set<string>} opened The tables whose details are shown.
 * @property {TableList | null} list
 * @property {string | null} fault
 * @property {number} requests How many lists have been asked for. Only the last answer counts.
 */

const POLL_MILLIS = 2000;
const NOTICE_MILLIS = 5000;
const THEME_KEY = "rowcast-theme";

const view = byId("view");
/** @type {Status | null} */
let status = null;
/** @type {Page | null} */
let page = null;
let isReached = false;
let lastReached = "";
let noticeTimer = 0;

/** @returns {void} */
function draw() {
  view.classList.toggle("stale", !isReached);
  if (!status) return;
  const connector = status.connectors.find(({ name }) => name === page?.name);
  document.title = page ? `${page.name} · rowcast` : "rowcast";
  if (!page) {
    render(view, ...overview(status));
  } else if (connector) {
    const canAct = isReached && !status.read_only;
    const isRunning = connector.state === "running";
    const note = "This listener is open to anyone, so it only shows. Its buttons need rest.auth.user or rest.auth.token.";
    render(
      view,
      ...summary(connector, canAct),
      status.read_only && h("p", { class: "faint" }, note),
      tables(page.list, isReached ? page.fault : null, { ...page, canAct, isRunning, nowMillis: status.now_millis }),
    );
  } else {
    render(view, h("p", {}, `There is no connector ${page.name}. `, h("a", { href: "#/" }, "See all connectors.")));
  }
}

/** @returns {Promise<void>} */
async function loadStatus() {
  let outage = "";
  let wantsToken = false;
  try {
    /** @type {Status} */
    const answer = await call("GET", "rowcast/status", { seconds: 5 });
    // `rowcast run` has one connector, so its first view is that connector's.
    const [only] = answer.connectors;
    if (!status && !location.hash && answer.workers.length === 0 && only) location.replace(`#/${connectorPath(only.name)}`);
    status = answer;
    status.connectors.forEach(record);
    lastReached = new Date().toLocaleTimeString();
  } catch (error) {
    wantsToken = error instanceof ApiError && error.wantsToken;
    const age = lastReached && ` What you see is from ${lastReached}.`;
    outage = `${capitalized(messageOf(error))}.${age} The page keeps trying.`;
  }
  isReached = !outage;
  render(byId("outage"), !wantsToken && outage);
  render(byId("login-fault"), wantsToken && hasToken() && "The server does not accept that token.");
  byId("login").hidden = !wantsToken;
  draw();
}

/** @returns {Promise<void>} */
async function loadTables() {
  const own = page;
  if (!own || !isReached) return;
  const request = ++own.requests;
  const { search, sort, reverse, offset } = own.query;
  const query = new URLSearchParams({ search, sort, reverse: `${reverse}`, offset: `${offset}`, limit: `${PAGE_SIZE}` });
  try {
    /** @type {TableList} */
    const list = await call("GET", `${connectorPath(own.name, "tables")}?${query}`, { seconds: 30 });
    if (request !== own.requests) return;
    Object.assign(own, { list, fault: null });
    if (offset > 0 && offset >= list.matching) changeQuery({});
  } catch (error) {
    own.fault = messageOf(error);
  }
  draw();
}

/**
 * Each poll has a loop of its own, so that a slow list of tables never hides an outage.
 * @param {() => Promise<void>} load
 * @returns {Promise<void>}
 */
async function poll(load) {
  if (!document.hidden) await load();
  setTimeout(poll, POLL_MILLIS, load);
}

/**
 * Any change but one of the offset goes back to the first page.
 * @param {Partial<Query>} change
 * @returns {void}
 */
function changeQuery(change) {
  if (page) page.query = { ...page.query, offset: 0, ...change };
  void loadTables();
}

/** @returns {void} */
function followAddress() {
  const name = /^#\/connectors\/([\w.-]+)$/.exec(location.hash)?.[1];
  const query = { search: "", sort: "state", reverse: false, offset: 0 };
  page = name ? { name, query, opened: new Set(), list: null, fault: null, requests: 0 } : null;
  view.replaceChildren();
  draw();
  void loadTables();
}

/**
 * @param {string} text
 * @returns {void}
 */
function notify(text) {
  render(byId("notice"), text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => render(byId("notice")), NOTICE_MILLIS);
}

/**
 * Only a page on https or on this machine has the clipboard, so any other falls back on the selection.
 * @param {Element} code
 * @returns {Promise<void>}
 */
async function copy(code) {
  getSelection()?.selectAllChildren(code);
  const isCopied = await navigator.clipboard?.writeText(code.textContent ?? "").then(
    () => true,
    () => false,
  );
  notify(isCopied || document.execCommand("copy") ? "Copied." : "It is selected. Copy it with the keyboard.");
}

view.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement) || !page) return;
  const { do: deed = "", table, sort } = target.dataset;
  const { query, opened } = page;
  if (deed === "sort") {
    changeQuery({ sort, reverse: sort === query.sort && !query.reverse });
  } else if (deed === "next" || deed === "previous") {
    changeQuery({ offset: Math.max(0, query.offset + (deed === "next" ? PAGE_SIZE : -PAGE_SIZE)) });
  } else if (deed === "toggle" && table !== undefined) {
    if (!opened.delete(table)) opened.add(table);
    draw();
  } else if (deed === "copy" && target.previousElementSibling) {
    void copy(target.previousElementSibling);
  } else {
    void propose(deed, page.name, table, (notice) => {
      notify(notice);
      void loadStatus().then(loadTables);
    });
  }
});

view.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement) changeQuery({ search: target.value });
});

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  useToken(/** @type {HTMLInputElement} */ (byId("token")).value.trim());
  void loadStatus().then(loadTables);
});

const root = document.documentElement.dataset;
root.theme = localStorage.getItem(THEME_KEY) ?? "";
byId("theme").addEventListener("click", () => {
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
  localStorage.setItem(THEME_KEY, root.theme);
});

addEventListener("hashchange", () => {
  followAddress();
  view.focus();
});
followAddress();
void poll(loadStatus).then(() => poll(loadTables));
