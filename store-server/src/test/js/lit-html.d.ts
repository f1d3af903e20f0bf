// What the status page uses of lit-html. The library comes from Maven, which has not run when the page is checked.

declare module "*/lit-html/lit-html.js" {
  export const nothing: unique symbol;
  export function html(strings: TemplateStringsArray, ...values: unknown[]): object;
  export function svg(strings: TemplateStringsArray, ...values: unknown[]): object;
  export function render(value: unknown, container: HTMLElement): void;
}

declare module "*/lit-html/directives/repeat.js" {
  export function repeat<T>(items: Iterable<T>, key: (item: T) => unknown, draw: (item: T, index: number) => unknown): object;
}
