// Builds elements, and brings the page up to date without disturbing the focus or a selection.
// Text only ever becomes a text node or an attribute's value, so a table's name stays text.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

const SVG = "http://www.w3.org/2000/svg";

/**
 * An attribute that is false, null or undefined is left out, and so is such a child.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 * @returns {Element}
 */
export function h(tag, attributes = {}, ...children) {
  const element = ["svg", "path"].includes(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * @param {Child[]} children
 * @returns {Node[]}
 */
function nodes(children) {
  return children.flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));
}

/**
 * Makes the parent's children equal to these. An element with a `data-key` is reused only for that key.
 * @param {Element} parent
 * @param {...Child} children
 * @returns {void}
 */
export function render(parent, ...children) {
  const focused = document.activeElement;
  patch(parent, nodes(children));
  // An element that was moved has lost the focus.
  if (focused instanceof HTMLElement && focused.isConnected) focused.focus({ preventScroll: true });
}

/**
 * @param {Node} parent
 * @param {Node[]} wanted
 * @returns {void}
 */
function patch(parent, wanted) {
  const unused = Map.groupBy([...parent.childNodes], identity);
  const kept = wanted.map((node) => {
    const old = unused.get(identity(node))?.shift();
    return old ? update(old, node) : node;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  kept.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

/**
 * @param {Node} node
 * @returns {string}
 */
function identity(node) {
  return `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;
}

/**
 * @param {Node} old
 * @param {Node} node
 * @returns {Node}
 */
function update(old, node) {
  if (old instanceof Element && node instanceof Element) {
    for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    patch(old, [...node.childNodes]);
  } else if (old.nodeValue !== node.nodeValue) {
    old.nodeValue = node.nodeValue;
  }
  return old;
}

/**
 * One of the elements of index.html.
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no element ${id}`);
  return element;
}

/**
 * A button that main.js handles by its `data-do`.
 * @param {string} label
 * @param {string} deed
 * @param {Attributes} attributes
 * @returns {Element}
 */
export function button(label, deed, attributes = {}) {
  return h("button", { type: "button", "data-do": deed, ...attributes }, label);
}

/** @type {Record<string, string>} */
const TONES = {
  running: "good",
  streaming: "good",
  starting: "busy",
  snapshotting: "busy",
  resyncing: "busy",
  retrying: "warn",
  flagged: "warn",
  unassigned: "warn",
  halted: "bad",
  failed: "bad",
  held: "bad",
};

/**
 * @param {string} state A connector's state, or a table's phase.
 * @param {boolean} hasColour
 * @returns {Element}
 */
export function badge(state, hasColour = true) {
  return h("span", { class: `badge ${(hasColour && TONES[state]) || "faint"}` }, state);
}

/**
 * @param {string[]} steps Each is a command or a setting.
 * @returns {Element[]}
 */
export function fixSteps(steps) {
  return steps.map((step, index) =>
    h(
      "div",
      { class: "fix" },
      h("code", {}, step),
      button("Copy", "copy", { "aria-label": `Copy step ${index + 1} of the fix` }),
    ),
  );
}
