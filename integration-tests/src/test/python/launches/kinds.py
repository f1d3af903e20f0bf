"""Names the kinds of launch that a program combines, for the summary."""

from .plan import COMMANDS, HOOKLESS, OUTSIDE


def _places(program):
    return {place for job in program.jobs for place in (*job.places[: job.nodes], job.engine, job.monitor)}


def _commands(program):
    return len(_places(program).intersection(COMMANDS))


def _any_job(test):
    return lambda program: any(map(test, program.jobs))


def _later_trial(way):
    """Only a trial that comes while another holds a port has to move on."""
    return lambda program: any(
        first.port and second.port == way and not second.follows
        for first, second in zip(program.jobs, program.jobs[1:])
    )


def _one_parent(way):
    def test(program):
        parents = [job.parent for job in program.jobs if job.parent]
        return len(parents) > 1 and way in parents

    return test


KINDS = {
    "trials that scan": _later_trial("scan"),
    "trials that try an init": _later_trial("try"),
    "spawns of one parent": _one_parent("shared"),
    "threads of one parent": _one_parent("thread"),
    "a spawn on each node": _any_job(lambda job: job.launcher == "spawn" and job.nodes > 1),
    "torchrun, one node": _any_job(lambda job: job.is_torchrun and job.nodes == 1),
    "torchrun, static nodes": _any_job(lambda job: job.launcher == "static" and job.nodes > 1),
    "torchrun, c10d nodes": _any_job(lambda job: job.launcher == "c10d" and job.nodes > 1),
    "restarts": _any_job(lambda job: job.restart),
    "ranks that import": _any_job(lambda job: job.imports),
    "one job after another": _any_job(lambda job: job.follows),
    "re-inits": _any_job(lambda job: job.reinit),
    "subgroups": _any_job(lambda job: job.subgroup),
    "own store on MASTER_PORT": _any_job(lambda job: job.store == "launcher"),
    "own store beside it": _any_job(lambda job: job.beside),
    "own store as store=": _any_job(lambda job: job.store == "passed"),
    "monitors": _any_job(lambda job: job.monitor),
    "overwritten keys": _any_job(lambda job: job.overwrite),
    "waits for the port": _any_job(lambda job: job.waits_for_port),
    "binds the port again": _any_job(lambda job: job.rebind),
    "side rendezvous": _any_job(lambda job: job.engine),
    "without the hook": lambda program: HOOKLESS in _places(program),
    "outside the command": lambda program: OUTSIDE in _places(program),
    "one command": lambda program: _commands(program) == 1,
    "two commands": lambda program: _commands(program) == 2,
    "three commands": lambda program: _commands(program) == 3,
    "--server": lambda program: program.server,
    "several spellings": _any_job(lambda job: len(set(job.hosts[: job.nodes])) > 1),
    "the host comes late": _any_job(lambda job: job.turns[0] > min(job.turns[: job.members])),
    "retries after timeouts": _any_job(lambda job: job.retry),
    "signals": lambda program: program.signal,
    "background work": lambda program: program.background,
    "exit status": lambda program: program.status,
}


def kinds_of(program):
    return [kind for kind, occurs in KINDS.items() if occurs(program)]
