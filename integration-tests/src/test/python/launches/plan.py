"""The choices that make up a program. Each field's default is its simplest value, towards which a failure shrinks."""

from dataclasses import dataclass, replace

COMMANDS = ("command 1", "command 2", "command 3")
# A process of the first command that has lost the hook, and one under no `muster run` at all.
HOOKLESS, OUTSIDE = "hookless", "outside"
HOSTS = ("127.0.0.1", "localhost", "node", "10.77.0.1")
TORCHRUNS = ("static", "c10d", "standalone")


@dataclass(frozen=True)
class Job:
    """One process group, what launches it, and what goes on around it."""

    launcher: str = "processes"  # or "spawn", or one of TORCHRUNS
    nodes: int = 1  # How many processes, spawn calls or torchruns start its ranks.
    per_node: int = 1
    parent: str = ""  # "shared" or "thread": one process makes the spawn calls of several jobs.
    imports: bool = False  # Ranks are new interpreters, which costs seconds, and not forks.
    places: tuple = (COMMANDS[0],) * 3  # By node.
    hosts: tuple = (HOSTS[0],) * 3  # How each node spells the address.
    turns: tuple = (0,) * 4  # By member. Of jobs that run together, the member with the lowest starts first.
    follows: bool = False  # It starts when the jobs before it have gone, and uses their ports again.
    port: str = ""  # A trial finds a free one by "scan" or by "try".
    store: str = "env"  # or "tcp", "prefixed", "passed" or "launcher"
    retry: str = ""  # The "host" or a "client" first times out alone.
    restart: str = ""  # torchrun's first workers fail "before init" or "after init".
    waits_for_port: bool = False
    subgroup: bool = False
    overwrite: bool = False
    beside: bool = False
    engine: str = ""  # The place of the other end of a side rendezvous.
    monitor: str = ""  # The place of a client of the group's store.
    early_monitor: bool = False
    reinit: str = ""  # "same port" or "new port"
    rebind: str = ""  # "in rank 0" or "afterwards"
    skips_destroy: bool = False

    @property
    def size(self):
        return self.nodes * self.per_node

    @property
    def is_torchrun(self):
        return self.launcher in TORCHRUNS

    @property
    def members(self):
        """How many come to its rendezvous: torchruns, or else ranks."""
        return self.nodes if self.is_torchrun else self.size


@dataclass(frozen=True)
class Program:
    jobs: tuple = ()
    server: bool = False
    # With any of the next three, the first command is a shell script with a `muster run` of its own.
    signal: str = ""  # "SIGTERM" or "SIGINT", to its process group while the last job trains.
    background: str = ""  # "upload", "log", "daemon" or "nohup"
    status: int = 0
    slow_save: bool = False
    execs: bool = False  # The script gives way to Python.

    @property
    def has_script(self):
        return bool(self.signal or self.background or self.status)


def settled(program):
    """Resets each choice that has no effect, or that PyTorch itself could not run beside the others."""
    program = _reset_unless(program, background=not (program.signal and program.background == "nohup"))
    program = _reset_unless(
        program,
        status=not program.signal and program.background != "nohup",
        slow_save=program.signal,
        execs=program.signal,
    )
    jobs = []
    for job in program.jobs:
        # Older releases give every --standalone the same port.
        if job.launcher == "standalone" and any(other.launcher == "standalone" for other in jobs):
            job = replace(job, launcher="c10d")
        if program.has_script:
            job = replace(job, skips_destroy=False, places=tuple(OUTSIDE if p == HOOKLESS else p for p in job.places))
        is_last = len(jobs) == len(program.jobs) - 1
        if program.has_script and is_last:
            job = replace(job, places=(COMMANDS[0], *job.places[1:]))
        if program.signal and is_last:
            job = replace(job, places=Job.places, parent="", rebind="")
        jobs.append(_settled_job(_reset_unless(job, follows=jobs)))
    return replace(program, jobs=tuple(jobs))


def _settled_job(job):
    job = _reset_unless(job, nodes=job.launcher != "standalone", per_node=job.launcher != "processes" and job.nodes < 3)
    job = _reset_unless(
        job,
        store=not job.is_torchrun or job.store == "prefixed",
        restart=job.is_torchrun,
        imports=job.launcher != "processes",
        parent=job.launcher == "spawn" and job.nodes == 1,
    )
    if job.restart == "after init" and job.launcher == "static":
        # Newer releases would hand the second attempt the addresses of the first.
        job = replace(job, store="prefixed")
    rank_hosts = not job.is_torchrun and job.store != "launcher"
    is_plain = rank_hosts and job.store in ("env", "tcp") and job.size > 1
    can_scan = job.launcher != "standalone" and job.store != "launcher"
    job = _reset_unless(job, port=is_plain if job.port == "try" else can_scan)
    job = _reset_unless(
        job,
        retry=is_plain and job.port != "try",
        waits_for_port=job.members > 1 and job.launcher != "c10d",
        subgroup=job.size > 1,
        overwrite=job.size > 1,
        early_monitor=job.monitor and job.port != "try",
        reinit=rank_hosts or job.reinit == "new port",
        rebind=rank_hosts if job.rebind == "in rank 0" else job.launcher != "standalone",
        skips_destroy=not job.imports and job.rebind != "in rank 0",
        places=not job.parent,
        hosts=job.launcher != "standalone",
    )
    return replace(
        job,
        places=job.places[: job.nodes] + Job.places[job.nodes :],
        hosts=job.hosts[: job.nodes] + Job.hosts[job.nodes :],
        turns=job.turns[: job.members] + Job.turns[job.members :],
    )


def _reset_unless(choices, **allowed):
    return replace(choices, **{name: getattr(type(choices), name) for name, stays in allowed.items() if not stays})
