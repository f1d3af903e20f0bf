"""Counts verdicts, in all and by kind of launch."""

import collections

from .kinds import KINDS
from .verdict import FAILS_BARE, SAME

DIFFERENT = "different"
COLUMNS = (SAME, DIFFERENT, FAILS_BARE)


class Summary:
    def __init__(self):
        self._counts = collections.Counter()
        self._runs = 0

    def add(self, kinds, verdict):
        self._counts.update((kind, DIFFERENT if verdict.differs else verdict.outcome) for kind in [None, *kinds])
        self._runs += verdict.runs

    def totals(self):
        same, different, fail_bare = (self._counts[None, column] for column in COLUMNS)
        return f"{same} same, {different} different, {fail_bare} fail bare; Muster saw {self._runs} runs"

    def table(self):
        rows = [("", *COLUMNS)] + [(kind, *(self._counts[kind, column] for column in COLUMNS)) for kind in KINDS]
        absent = [kind for kind, *counts in rows[1:] if not any(counts)]
        lines = ["{:26}{:>6}{:>11}{:>12}".format(*row) for row in rows if row[0] not in absent]
        return "\n".join([*lines, f"Kinds that did not occur: {len(absent)}"])
