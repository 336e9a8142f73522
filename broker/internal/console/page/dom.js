// Builds elements. Every string becomes text here, with its invisible characters spelt out.

/** @typedef {Node | string | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

// U+FE0F only picks an emoji's style.
const invisible = /((?!\uFE0F)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/gu;
const invisibleButLayout = new RegExp(`(?![\\n\\t])${invisible.source}`, invisible.flags);
/** Past this many in one text, they are spelt out without an element each. */
const maxHighlighted = 50;
/** @type {Record<string, string>} */
const shortNames = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** @param {string} character */
const spell = (character) => shortNames[character] ?? `\\u{${character.codePointAt(0)?.toString(16)}}`;

/**
 * Returns text that can neither hide, reorder nor start a line.
 * @param {string} text
 */
export const printable = (text) => text.replace(invisible, spell);

/**
 * @param {string} text
 * @param {RegExp} spelt
 */
function textNodes(text, spelt) {
  const nodes = document.createDocumentFragment();
  const parts = text.split(spelt);
  if (parts.length > 2 * maxHighlighted + 1) nodes.append(text.replace(spelt, spell));
  else nodes.append(...parts.map((part, i) => (i % 2 ? h("span.invisible", {}, spell(part)) : part)).filter(Boolean));
  return nodes;
}

/**
 * Makes text that has lines and tabs of its own.
 * @param {string} text
 */
export const multiline = (text) => textNodes(text, invisibleButLayout);

/**
 * @param {ParentNode} parent
 * @param {Child} child
 */
export function append(parent, child) {
  if (Array.isArray(child)) child.forEach((each) => append(parent, each));
  else if (child) parent.append(typeof child === "string" ? textNodes(child, invisible) : child);
}

/**
 * Makes an element from "tag.class.class". A function is the listener of the event that it is named after.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag | `${Tag}.${string}`} selector
 * @param {Attributes} attributes
 * @param {Children} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(/** @type {Tag} */ (tag));
  if (classes.length > 0) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : printable(String(value)));
  }
  append(element, children);
  return element;
}

/** @param {Element} control */
const identity = (control) => control.getAttribute("data-key") ?? control.getAttribute("aria-label") ?? control.textContent;

/**
 * Replaces an element's children. The keyboard's focus moves to the same control among the new ones, or else stays near.
 * @param {HTMLElement} parent
 * @param {Children} children
 */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const hadFocus = focused !== parent && parent.contains(focused);
  parent.replaceChildren();
  append(parent, children);
  if (!focused || !hadFocus) return;
  const twin = [...parent.querySelectorAll(focused.tagName)].find((each) => each === focused || identity(each) === identity(focused));
  if (!(twin instanceof HTMLElement)) parent.tabIndex = -1;
  (twin instanceof HTMLElement ? twin : parent).focus({ preventScroll: true });
}

/**
 * Changes a scrolling element, and keeps its end in view unless the reader has scrolled away from it.
 * @param {HTMLElement} element
 * @param {() => void} change
 */
export function keepingEnd(element, change) {
  const wasAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 24;
  change();
  if (wasAtEnd) requestAnimationFrame(() => (element.scrollTop = element.scrollHeight));
}
