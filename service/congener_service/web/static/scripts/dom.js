/** DOM lookup and construction. Strings are inserted only as text nodes, never as markup. */

/**
 * Return the element with `id`, or throw if there is none.
 * @template {keyof HTMLElementTagNameMap} [Tag="div"]
 * @param {string} id
 * @param {Tag} [tag] The required tag name, which narrows the return type.
 */
export function getElement(id, tag) {
  const element = document.querySelector(`${tag ?? ""}#${id}`);
  if (!element) throw new Error(`the page has no ${tag ?? "element"} with the id ${id}`);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | (() => unknown)>} Attributes */

/**
 * Create an HTML element. A function-valued attribute is added as the listener for that event.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function createElement(tag, attributes = {}, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

/**
 * Create an SVG element.
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function createSvgElement(tag, attributes, ...children) {
  return populateElement(
    document.createElementNS("http://www.w3.org/2000/svg", tag),
    attributes,
    children,
  );
}

/**
 * On a click of a button in `parent` that has `data-NAME`, call `action` with its value.
 * @param {HTMLElement} parent
 * @param {string} name
 * @param {(value: string) => unknown} action
 */
export function addButtonListeners(parent, name, action) {
  for (const button of parent.querySelectorAll("button")) {
    const value = button.dataset[name];
    if (value) button.addEventListener("click", () => action(value));
  }
}

/**
 * @template {Element} ElementType
 * @param {ElementType} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== null) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}
