// The members of a cluster: who leads, who is down, and which leases the others serve.
import { feed } from "./api.js";
import { count, number } from "./format.js";
import { html, nothing } from "./lit.js";

/** @import {Cluster, OtherLease, Peer, Report} from "./types.js" */

/** Undefined for a server that is alone, and until it has answered. @param {Report | undefined} report @returns {Cluster | undefined} */
export function clusterOf(report) {
  /** @type {import("./api.js").Feed<Cluster>} */
  const { value, error } = report?.durable ? feed("api/v1/cluster") : {};
  if (!value || value.members.length + value.invited.length < 2) return undefined;
  return error ? { ...value, members: value.members.map((member) => ({ ...member, role: "unknown", up: null })) } : value;
}

/** Empty if every member is known to be up. @param {Cluster | undefined} cluster */
export function clusterWarning(cluster) {
  if (!cluster) return "";
  const all = cluster.members.length + cluster.invited.length;
  const down = all - cluster.members.filter((member) => member.up !== false).length;
  if (down > 0) return `${down} of ${all} members down`;
  return cluster.members.every((member) => member.up) ? "" : "No leader";
}

/** @param {Peer} member @param {Cluster} cluster */
function memberRow({ id, address, admin, role, up, lagEntries }, cluster) {
  const [tone, state] = up === null ? ["unknown", "not known"] : up ? ["completed", "up"] : ["error", "down"];
  return html`<li class="line">
    <span class="pill ${tone}">${state}</span>
    <b>${admin && up && id !== cluster.id ? html`<a href="//${admin}/">${address}</a>` : address}</b>
    ${role === "leader" ? html`<span>leads</span>` : nothing}
    ${id === cluster.id ? html`<span class="quiet">shows this page</span>` : nothing}
    ${up && lagEntries ? html`<span class="quiet">${number(lagEntries)} behind</span>` : nothing}
  </li>`;
}

/** @param {Cluster | undefined} cluster */
export function clusterSection(cluster) {
  if (!cluster) return nothing;
  return html`<section id="cluster" aria-label="Cluster">
    <h2>Cluster of ${count(cluster.members.length + cluster.invited.length, "member")}</h2>
    <ul class="card">
      ${cluster.members.map((member) => memberRow(member, cluster))}
      ${cluster.invited.map((address) => html`<li class="line"><span class="pill warning">awaited</span><b>${address}</b></li>`)}
    </ul>
  </section>`;
}

/** Only the member that opened the port knows the job's workers. @param {OtherLease} lease @param {Cluster | undefined} cluster */
export function otherLeaseCard({ name, member, host, port }, cluster) {
  const { admin, up } = cluster?.members.find((one) => one.id === member) ?? {};
  return html`<section class="card job" aria-label="Job ${name}">
    <div class="line">
      <h2>${name}</h2>
      <span class="pill health unknown">${up === false ? "member down" : "on another member"}</span>
      <span class="quiet right">port ${port} of ${host} (leased)</span>
    </div>
    <p>
      ${up === false ? "The member that served this job is down, so its workers have lost their store." : nothing}
      ${admin && up !== false ? html`<a href="//${admin}/?job=${encodeURIComponent(name)}">See its workers on ${admin}</a>` : nothing}
    </p>
  </section>`;
}
