"""Picks a few cheap programs among which every kind occurs."""


def handful(cases):
    chosen, missing = [], {kind for case in cases for kind in case.kinds}
    while missing:
        chosen.append(max(cases, key=lambda case: len(missing.intersection(case.kinds)) / _cost(case.program)))
        missing.difference_update(chosen[-1].kinds)
    # The longest start first.
    return sorted(chosen, key=lambda case: -_cost(case.program))


def _cost(program):
    """Roughly in seconds, most of which go to imports of PyTorch."""
    new_interpreters = program.has_script + sum(
        job.size * (1 + bool(job.restart)) for job in program.jobs if job.imports
    )
    places = {place for job in program.jobs for place in (*job.places, job.engine, job.monitor) if place}
    agents_of_its_own = len(places) * program.server
    jobs = sum(1 + job.size / 2 + job.is_torchrun + 2 * bool(job.retry) for job in program.jobs)
    return 1 + jobs + 5 * new_interpreters + 3 * agents_of_its_own + 8 * program.slow_save
