"""What came of running a program twice."""

from dataclasses import dataclass, field

SAME, FAILS_BARE = "same", "fails bare"


@dataclass
class Verdict:
    outcome: str  # SAME, FAILS_BARE, or how the wrapped run differs: "hang", "status", "values", "files" or "blame"
    details: list = field(default_factory=list)
    logs: dict = field(default_factory=dict)
    runs: int = 0  # How many Muster saw. With none at all, a comparison would show nothing.

    @property
    def differs(self):
        return self.outcome not in (SAME, FAILS_BARE)
