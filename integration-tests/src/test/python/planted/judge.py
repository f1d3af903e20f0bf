"""Holds a job's reports against its plan."""

from .plan import KINDS

RIGHT, MISSED, BLAMED = "right", "missed", "BLAMED A HEALTHY RANK"
# Their ranks are the ones at fault. Those of a stalled wait are the ones that wait.
BLAMING = ("lost-worker", "slow-rank", "no-progress", "stuck-collective")


def judge(plan, reports):
    """Returns one of the three words, and why."""
    if None in reports:
        return MISSED, "a node wrote no report"
    guilty = {plan.rank} if plan.kind else set()
    for report in reports:
        causes = [report["rootCause"], *(run["rootCause"] for run in report["runs"])]
        for told in [*filter(None, causes), *(one for one in report["findings"] if one["kind"] in BLAMING)]:
            if set(told["ranks"]) - guilty:
                return BLAMED, told["message"]
    return _of_faulty(plan, reports) if plan.kind else _of_healthy(plan, reports)


def _of_healthy(plan, reports):
    for report in reports:
        outcomes = [run["outcome"] for run in report["runs"]]
        if report["exitStatus"] or report["rootCause"] or report["findings"] or outcomes != ["completed"] * plan.inits:
            return MISSED, f"it was not clean: {report}"
    return RIGHT, "nothing was said"


def _of_faulty(plan, reports):
    """Outside its group, only a rank's own agent sees it. Otherwise every node must give the cause."""
    is_outside = plan.phase in ("before_init", "after_destroy")
    for node, report in enumerate(reports):
        cause = report["rootCause"]
        if (node == plan.node_of(plan.rank) or not is_outside) and not _is_right(plan, cause):
            return MISSED, f"node {node} says {cause}"
    return RIGHT, reports[plan.node_of(plan.rank)]["rootCause"]["message"]


def _is_right(plan, cause):
    kind = KINDS[plan.kind]
    is_named = cause is not None and cause["ranks"] == [plan.rank]
    return is_named and cause["kind"] in kind.causes and kind.words in cause["message"]
