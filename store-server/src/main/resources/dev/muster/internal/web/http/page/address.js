// What the page shows is in its URL, so that a link or a reload shows the same. An empty value means none.

/** @typedef {{view: string, job: string, q: string, outcome: string, before: string}} Address */

/** Even when escaped, a search and a job's name fit the server's limit on a request line. */
export const MOST_CHARS = 128;

/** @returns {Address} */
export function address() {
  const parameters = new URLSearchParams(location.search);
  /** @param {string} name */
  const read = (name) => (parameters.get(name) ?? "").slice(0, MOST_CHARS);
  return { view: read("view"), job: read("job"), q: read("q"), outcome: read("outcome"), before: read("before") };
}

/** @param {Record<string, string>} parameters */
export function query(parameters) {
  return new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
}

/** Relative, so that it also works behind a proxy's path. @param {Partial<Address>} to */
export function link(to) {
  const parameters = query(to);
  return parameters ? `?${parameters}` : "./";
}

/** Changes a filter without a step in the browser's history, and goes back to the newest runs. @param {Partial<Address>} change */
export function refine(change) {
  history.replaceState(null, "", link({ ...address(), before: "", ...change }));
}
