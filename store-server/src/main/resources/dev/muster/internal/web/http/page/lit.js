// The rendering library, which the server takes from the jar. It puts every value in as text, never as markup.

export { repeat } from "./lit-html/directives/repeat.js";
export { html, nothing, render, svg } from "./lit-html/lit-html.js";
