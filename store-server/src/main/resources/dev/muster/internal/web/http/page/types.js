// The API's shapes, as far as the page uses them. docs/reference/api.md describes every field.

/**
 * @typedef {{address: string, port: number, pid: number | null, rank: number | null, host: string | null}} Worker
 * @typedef {{key: string, held: boolean, sinceMillis: number}} Wait
 * @typedef {Wait & {waiterCount: number, distinctKeys: number}} WaitGroup
 * @typedef {{index: number, uuid: string, ownerRank: number | null}} Gpu
 * @typedef {Worker & {role: string, condition: string, waiting: Wait | null, gpus?: Gpu[], gpusCut?: boolean}} Member
 * @typedef {{reason: string, description: string, atMillis: number, cause: Worker | null}} Ending
 * @typedef {{rank: number | null, host: string | null, pid: number | null, atMillis: number, error: string}} Failure
 * @typedef {{kind: string, ranks: number[], hosts: string[], message: string}} RootCause
 * @typedef {{number: number, prefix: string, rendezvous: string | null, worldSize: number | null, peakMembers: number,
 *   openedAtMillis: number, outcome: string | null, ending: Ending | null, firstFailure: Failure | null,
 *   rootCause: RootCause | null}} RunFacts
 * @typedef {RunFacts & {state: string, condition: string, memberCount: number, members: Member[], membersCut: boolean, waits: WaitGroup[],
 *   conditions: Record<string, {count: number, unranked: number, rankRanges: string}>}} Run
 * @typedef {{collectivesPerSecond: number, lastMovedAtMillis: number, atMillis: number}} Progress
 * @typedef {{owner: string | null, jobName: string | null}} Owned
 * @typedef {Owned & {health: string, summary: string, progress: Progress | null,
 *   name: string, port: number, leased: boolean, declared: boolean, starting: boolean, worldSize: number | null, atMillis: number,
 *   connections: number, keys: number, bytes: number, runs: Run[], timeline: RunFacts[],
 *   launchers: {id: string, agentCount: number}[], otherCount: number, waits: WaitGroup[]}} Store
 * @typedef {{kind: string, message: string, advice: string, sinceMillis: number}} Note
 * @typedef {Note & {store: string | null, run: number | null, group: string | null, rankRanges: string,
 *   workerCount: number, workers: Worker[]}} Finding
 * @typedef {{version: string, ready: boolean, clusterTrouble: ?string, stacks: boolean, startedAtMillis: number, atMillis: number,
 *   durable: boolean, otherLeases: OtherLease[], findings: Finding[], stores: Store[], storesCut: boolean}} Report
 * @typedef {RunFacts & Owned & {id: number, job: string, endedAtMillis: number, stacks: Stack[], findings: Note[], findingsCut: boolean}} PastRun
 * @typedef {{runs: PastRun[], runsCut: boolean}} History
 * @typedef {{name: string, fromMillis: number, collectivesPerSecond: (number | null)[],
 *   stalls: {fromMillis: number, untilMillis: number}[], restartsAtMillis: number[]}} Plot
 * @typedef {{atMillis: number, stepMillis: number, jobs: Plot[]}} Paces
 * @typedef {{host: string, runs: number, troubledRuns: number, failures: number, hangs: number, slowRuns: number,
 *   lastTrouble: string | null, lastTroubleAtMillis: number | null}} Host
 * @typedef {{name: string, member: string, host: string | null, port: number}} OtherLease
 * @typedef {{id: string, address: string | null, admin: string | null, role: string, up: boolean | null, lagEntries: number | null}} Peer
 * @typedef {{id: string | null, members: Peer[], invited: string[]}} Cluster
 * @typedef {{file: string, line: number, function: string}} Frame
 * @typedef {{run: number, rankCount: number, rankRanges: string, note: string, call: string | null, frames: Frame[],
 *   framesCut: boolean, workers: Worker[], workersCut: boolean}} Stack
 * @typedef {{atMillis: number, rootCause: RootCause | null, stacks: Stack[], stacksCut: boolean}} Stacks
 */

export {};
