"""Draws a program from a seed. What costs a new interpreter, or seconds of waiting, is drawn less often."""

import random
from dataclasses import replace

from .plan import COMMANDS, HOOKLESS, HOSTS, OUTSIDE, Job, Program, settled


class Dice(random.Random):
    def chance(self, percent):
        return self.random() * 100 < percent

    def weighted(self, weights):
        return self.choices(list(weights), list(weights.values()))[0]

    def sometimes(self, percent, *values):
        return self.choice(values) if self.chance(percent) else ""


def generate(seed):
    dice = Dice(seed)
    places = dict.fromkeys(COMMANDS[: dice.weighted({1: 45, 2: 40, 3: 15})], 3)
    if dice.chance(30):
        places.update({HOOKLESS: 1, OUTSIDE: 1})
    is_sweep = dice.chance(25)
    count = dice.weighted({2: 80, 3: 20} if is_sweep else {1: 65, 2: 30, 3: 5})
    jobs = tuple(_job(dice, places, is_sweep) for _ in range(count))
    ending = dice.weighted({"": 968, "signal": 14, "status": 2, "upload": 4, "log": 4, "daemon": 4, "nohup": 4})
    has_script = bool(ending)
    program = Program(
        jobs,
        server=dice.chance(25),
        signal=dice.choice(("SIGTERM", "SIGTERM", "SIGINT")) if ending == "signal" else "",
        background=dice.sometimes(20, "upload", "log", "daemon") if ending in ("signal", "status") else ending,
        status=3 if ending == "status" or (has_script and dice.chance(15)) else 0,
        slow_save=dice.chance(70),
        execs=dice.chance(30),
    )
    if is_sweep and dice.chance(60):
        # The trials of a real sweep are launched alike, which is when ranks can be taken for each other.
        alike = ("launcher", "nodes", "per_node", "parent", "places", "hosts")
        shape = {name: getattr(jobs[0], name) for name in alike}
        program = replace(program, jobs=tuple(replace(job, **shape) for job in jobs))
    return settled(program)


def _job(dice, places, is_sweep):
    launcher = dice.weighted({"processes": 44, "spawn": 36, "static": 11, "c10d": 6, "standalone": 3})
    nodes = dice.weighted({1: 4, 2: 76, 3: 20} if launcher == "processes" else {1: 62, 2: 35, 3: 3})
    hosts = dice.choices(HOSTS, k=3) if dice.chance(30) else [dice.choice(HOSTS)] * 3
    return Job(
        launcher=launcher,
        nodes=nodes,
        per_node=2 if dice.chance(92 if nodes == 1 else 25) else 1,
        parent=dice.sometimes(70 if is_sweep else 40, "shared", "thread"),
        imports=dice.chance(0.8),
        places=tuple(dice.weighted(places) for _ in range(3)),
        hosts=tuple(hosts),
        turns=tuple(dice.randrange(10) for _ in range(4)) if dice.chance(85 if is_sweep else 40) else Job.turns,
        follows=dice.chance(10 if is_sweep else 50),
        port=dice.sometimes(95 if is_sweep else 10, "scan", "scan", "scan", "try"),
        store=dice.weighted({"env": 52, "tcp": 22, "prefixed": 6, "passed": 10, "launcher": 10}),
        retry=dice.sometimes(10, "host", "client"),
        restart=dice.sometimes(30, "before init", "after init"),
        waits_for_port=dice.chance(12),
        subgroup=dice.chance(20),
        overwrite=dice.chance(15),
        beside=dice.chance(10),
        engine=dice.weighted(places) if dice.chance(10) else "",
        monitor=dice.weighted(places) if dice.chance(14) else "",
        early_monitor=dice.chance(40),
        reinit=dice.sometimes(20, "same port", "same port", "new port"),
        rebind=dice.sometimes(15, "in rank 0", "afterwards"),
        skips_destroy=dice.chance(10),
    )
