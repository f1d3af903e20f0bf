"""Works out who waits for whom, so that jobs which share ports and parents give one result on PyTorch's own store."""

from .plan import Job


class Slot:
    """A job's place among the jobs of its program."""

    def __init__(self, job: Job, index, wave, earlier_wave):
        self.job, self.name, self.weight = job, "abc"[index], 100**index
        # A wave is the jobs that run together.
        self.wave, self.earlier_wave = wave, earlier_wave
        self.position = len(wave)

    def port(self, offset=0):
        """An expression. Trials scan the ten ports below those of the first job."""
        return f"PORTS[{10 * (self.position + 1) + offset}]"

    def earlier_trials(self):
        return [slot for slot in self.wave[: self.position] if slot.job.port]

    def last_trial(self):
        return [slot for slot in self.wave if slot.job.port][-1]

    def predecessors(self):
        """For each member, the one that starts just before it."""
        order = [None] + [f"{slot.name}{member}" for slot, member in _start_order(self.wave)]
        return [order[order.index(f"{self.name}{member}") - 1] for member in range(self.job.members)]


def slots_of(program):
    slots, wave, earlier_wave = [], [], []
    for index, job in enumerate(program.jobs):
        if job.follows:
            wave, earlier_wave = [], wave
        slots.append(Slot(job, index, wave, earlier_wave))
        wave.append(slots[-1])
    return slots


def _start_order(wave):
    waiting = [(slot, member) for slot in wave for member in range(slot.job.members)]

    def may_start(slot, member):
        hosts = slot.earlier_trials() + ([slot] if member and slot.job.port == "try" else [])
        return not any((host, 0) in waiting for host in hosts)

    while waiting:
        first = min((each for each in waiting if may_start(*each)), key=lambda each: each[0].job.turns[each[1]])
        waiting.remove(first)
        yield first
