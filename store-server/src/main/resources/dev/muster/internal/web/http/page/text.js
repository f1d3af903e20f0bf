// Pieces of text that every view uses: messages, times, and commands to copy.
import { link } from "./address.js";
import { clock } from "./format.js";
import { html } from "./lit.js";

/** A call of this server with plain arguments. Nothing that a shell would act on is offered for copying. */
const CLIENT_COMMAND = /^muster (check|history|reap|stacks|status|wait)( [\w.=-]+)*$/;
const COPIED_MILLIS = 1500;

const SCHEME = location.protocol === "https:" ? "https://" : "";
const ADDRESS = `${location.hostname}:${location.port || (location.protocol === "https:" ? 443 : 80)}`;

/** The admin port as this browser reaches it, for a shell, which takes an IPv6 address's brackets for a pattern. */
export const SERVER = ADDRESS.startsWith("[") ? `'${SCHEME}${ADDRESS}'` : SCHEME + ADDRESS;

/**
 * Through a forwarded port, loopback means nothing on a worker's host. With the default port it need not be said: the
 * commands then look at MASTER_ADDR, or else at loopback.
 */
const SERVER_FLAG = /^(localhost|127\.0\.0\.1):29580$/.test(SERVER) ? "" : ` --server ${SERVER}`;

/** Changing a text node drops the selection in it, so the ages that tick get nodes of their own. @param {string} text */
export function steady(text) {
  return text.split(/\b((?:\d+(?:ms|[smhd]))+)\b/);
}

/** @param {number} millis */
export function time(millis) {
  const moment = new Date(millis);
  return html`<time datetime=${moment.toISOString()} title=${moment.toString()}>${clock(millis)}</time>`;
}

/** @param {string} name */
export function jobLink(name) {
  return html`<a href=${link({ job: name })}>${name}</a>`;
}

/** @param {string} text */
export function copyable(text) {
  return html`<span class="command"><code>${text}</code><button type="button" aria-label="Copy ${text}" @click=${copy}></button></span>`;
}

/** Muster's advice marks commands with backticks. Those that call the server are told where it is. @param {string} text */
export function advice(text) {
  return text.split("`").map((part, index) => {
    if (index % 2 === 0) return steady(part);
    return CLIENT_COMMAND.test(part) ? copyable(part + SERVER_FLAG) : html`<code>${part}</code>`;
  });
}

/** @param {Event} event */
function copy(event) {
  const button = /** @type {HTMLElement} */ (event.currentTarget);
  getSelection()?.selectAllChildren(/** @type {Element} */ (button.previousElementSibling));
  // The newer clipboard API is missing on plain HTTP, which the admin port speaks.
  button.classList.toggle("copied", document.execCommand("copy"));
  setTimeout(() => button.classList.remove("copied"), COPIED_MILLIS);
}
