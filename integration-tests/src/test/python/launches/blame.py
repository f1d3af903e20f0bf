"""Finds out what Muster says of a run, and which of that the program has not deserved."""

import json
import time
import urllib.request

SETTLING_SECONDS = 5
ANSWER_SECONDS = 60
# The history's entry for a command's own exit status, which is compared apart.
OUTSIDE_ITS_RUNS = 0
_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def said_about(execution, pages):
    """The runs and findings in the script's report, and those that the long-lived agents have gained meanwhile."""
    runs, findings = [], []
    if execution.report.exists():
        report = json.loads(execution.report.read_text())
        runs, findings = report["runs"], report["findings"]
    ended_millis = time.time() * 1000
    for page in pages:
        live = _settled_stores(page, execution.started_millis, ended_millis)
        history = _get(f"{page}/api/v1/history?limit=20")["runs"]
        new_runs = [run for run in history + _live_runs(live) if run["openedAtMillis"] >= execution.started_millis]
        runs += {(run.get("job"), run["number"]): run for run in new_runs}.values()
        all_findings = live["findings"] + [finding for run in new_runs for finding in run.get("findings", [])]
        findings += [finding for finding in all_findings if finding["sinceMillis"] >= execution.started_millis]
    return runs, findings


def undeserved(runs, findings, excuses):
    """A rank that fails or comes late on purpose leaves an excuse, with the ranks and the findings that it covers."""
    failing_pids = {excuse["pid"] for excuse in excuses if "pid" in excuse}
    blame = [
        f"run {run['number']} failed: {run.get('firstFailure')}"
        for run in runs
        if run.get("outcome") == "failed"
        and run["number"] != OUTSIDE_ITS_RUNS
        and (run.get("firstFailure") or {}).get("pid") not in failing_pids
    ]
    excused_ranks = {rank for excuse in excuses for rank in excuse["ranks"]}
    causes = [run["rootCause"] for run in runs if run.get("rootCause") and run["number"] != OUTSIDE_ITS_RUNS]
    blame += [f"cause: {cause['message']}" for cause in causes if not excused_ranks.issuperset(cause["ranks"])]
    for finding in findings:
        excused = {rank for excuse in excuses if finding["kind"] in excuse["kinds"] for rank in excuse["ranks"]}
        if not excused or not excused.issuperset(finding.get("ranks", [])):
            blame.append(f"{finding['kind']}: {finding['message']}")
    return list(dict.fromkeys(blame))


def _settled_stores(page, started_millis, ended_millis):
    """An answer may be a second old, and an agent learns of a process's end a moment after it."""
    deadline = time.monotonic() + SETTLING_SECONDS
    while True:
        live = _get(f"{page}/api/v1/stores")
        is_open = any(run["openedAtMillis"] >= started_millis and not run.get("outcome") for run in _live_runs(live))
        if (live["atMillis"] >= ended_millis - 1 and not is_open) or time.monotonic() > deadline:
            return live
        time.sleep(0.5)


def _live_runs(live):
    return [{**run, "job": store["name"]} for store in live["stores"] for run in store["runs"]]


def _get(url):
    with _opener.open(url, timeout=ANSWER_SECONDS) as answer:
        return json.load(answer)
