// Calls the server that the page came from. openapi.json describes the fields.

/** @typedef {{create: number, update: number, delete: number, read: number}} Changes */
/** @typedef {{missing: number, different: number, extra: number}} Repaired */
/** @typedef {{code: string, cause?: string, column?: string, fix?: string[]}} Halt */

/**
 * @typedef {object} Connector
 * @property {string} name
 * @property {string} state
 * @property {string | null} worker
 * @property {string | null} cause
 * @property {string | null} halt
 * @property {string | null} halted_table
 * @property {string[]} fix
 * @property {number} taken_millis
 * @property {number | null} lag_seconds
 * @property {number | null} purge_margin_seconds
 * @property {Changes} rows
 * @property {number} held_tables
 * @property {number} blocked_tables
 * @property {number} deferred_tables
 * @property {number} snapshot_tables
 * @property {number} resync_tables
 */

/** @typedef {{connectors: Connector[], workers: string[], read_only: boolean, now_millis: number}} Status */

/**
 * @typedef {object} Progress
 * @property {string} cause
 * @property {number} rows
 * @property {number | null} rows_left
 * @property {number | null} seconds_left
 * @property {boolean} is_paused
 * @property {string | null} deferred
 * @property {boolean} can_be_cancelled
 */

/**
 * @typedef {object} Table
 * @property {string} table
 * @property {string} phase
 * @property {string | null} topic
 * @property {number | null} schema_version
 * @property {number | null} schema_id
 * @property {Changes} changes
 * @property {number | null} last_change_millis
 * @property {number | null} lag_seconds
 * @property {boolean} needs_attention
 * @property {Progress | null} progress
 * @property {{cause: string, ended_millis: number, rows: number, repaired: Repaired} | null} last_resync
 * @property {{reason: string, obstacle: string | null} | null} flag
 * @property {{halt: Halt, is_recovering: boolean} | null} hold
 * @property {{state: string, ended_millis: number | null, message: string | null} | null} verification
 */

/** @typedef {{total: number, needing_attention: number, matching: number, tables: Table[]}} TableList */
/** @typedef {{tables: {consequences: string[], warnings: string[], empties_topic: boolean}[]}} Plan */

const TOKEN_KEY = "rowcast-token";

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {boolean} wantsToken
   */
  constructor(message, wantsToken = false) {
    super(message);
    this.wantsToken = wantsToken;
  }
}

/**
 * The token is kept for this tab only.
 * @param {string} token
 * @returns {void}
 */
export function useToken(token) {
  sessionStorage.setItem(TOKEN_KEY, token);
}

/** @returns {boolean} */
export function hasToken() {
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

/**
 * @param {...string} names Each becomes one segment.
 * @returns {string}
 */
export function connectorPath(...names) {
  return ["connectors", ...names].map(encodeURIComponent).join("/");
}

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, seconds: number}} options
 * @returns {Promise<T>}
 */
export async function call(method, path, { body, seconds }) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  /** @type {Record<string, string>} */
  const headers = token === null ? {} : { authorization: `Bearer ${token}` };
  if (method !== "GET") headers["content-type"] = "application/json";
  // The page's own address may have a prefix from a proxy, and a login, which fetch refuses.
  const url = new URL(`../${path}`, location.origin + location.pathname);
  let response;
  let text;
  try {
    const signal = AbortSignal.timeout(seconds * 1000);
    response = await fetch(url, { method, headers, body: body && JSON.stringify(body), signal, cache: "no-store" });
    text = await response.text();
  } catch {
    throw new ApiError(`The server at ${location.host} cannot be reached`);
  }
  const isJson = response.headers.get("content-type") === "application/json";
  const answer = isJson ? JSON.parse(text) : null;
  if (response.ok && (isJson || method !== "GET")) return answer;
  const wantsToken = response.headers.get("www-authenticate")?.startsWith("Bearer");
  throw new ApiError(answer?.message ?? `The server at ${location.host} cannot be reached (${response.status})`, wantsToken);
}

/**
 * @param {unknown} error
 * @returns {string}
 */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
