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
 * @typedef {{name: string, port: number, leased: boolean, declared: boolean, starting: boolean, worldSize: number | null, atMillis: number,
 *   connections: number, keys: number, bytes: number, runs: Run[], timeline: RunFacts[],
 *   launchers: {id: string, agentCount: number}[], otherCount: number, waits: WaitGroup[]}} Store
 * @typedef {{kind: string, message: string, advice: string, sinceMillis: number}} Note
 * @typedef {Note & {store: string | null, run: number | null, group: string | null, rankRanges: string,
 *   workerCount: number, workers: Worker[]}} Finding
 * @typedef {{version: string, ready: boolean, clusterTrouble: ?string, stacks: boolean, startedAtMillis: number, atMillis: number,
 *   findings: Finding[], stores: Store[], storesCut: boolean}} Report
 * @typedef {RunFacts & {id: number, job: string, endedAtMillis: number, findings: Note[], findingsCut: boolean}} PastRun
 * @typedef {{runs: PastRun[], runsCut: boolean}} History
 * @typedef {{file: string, line: number, function: string}} Frame
 * @typedef {{run: number, rankCount: number, rankRanges: string, note: string, call: string | null, frames: Frame[],
 *   framesCut: boolean, workers: Worker[], workersCut: boolean}} Stack
 * @typedef {{atMillis: number, rootCause: RootCause | null, stacks: Stack[], stacksCut: boolean}} Stacks
 */

export {};
