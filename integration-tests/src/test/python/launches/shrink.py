"""Makes a failing program smaller for as long as it fails in the same way."""

from dataclasses import fields, replace

from .plan import Job, Program, settled


def shrink(program, which_fail):
    """`which_fail` takes programs, which it may run at once, and says of each whether it fails."""
    known = {program: True}

    def failing(edits):
        candidates = [_edited(program, edit) for edit in edits]
        new = [candidate for candidate in dict.fromkeys(candidates) if candidate not in known]
        known.update(zip(new, which_fail(new)))
        return [edit for edit, candidate in zip(edits, candidates) if candidate != program and known[candidate]]

    while True:
        if removals := failing(_removals(program)):
            program = _edited(program, removals[0])
        elif edits := failing([[edit] for edit in _simplifications(program)]):
            # A hang is slow to show, so the edits that are harmless alone are tried together.
            counts = sorted({len(edits), (len(edits) + 1) // 2, 1}, reverse=True)
            together = [[edit for (edit,) in edits[:count]] for count in counts]
            program = _edited(program, failing(together)[0])
        else:
            return program


def _removals(program):
    jobs = program.jobs
    return [[(None, "jobs", jobs[:index] + jobs[index + 1 :])] for index in range(len(jobs)) if len(jobs) > 1]


def _simplifications(program):
    """Each is a job's index, or None for the program, with a field and its new value."""
    yield from ((None, field.name, field.default) for field in fields(Program) if field.name != "jobs")
    for index, job in enumerate(program.jobs):
        yield from ((index, field.name, field.default) for field in fields(Job))
        if job.nodes > 2:
            yield index, "nodes", 2


def _edited(program, edits):
    for index, name, value in edits:
        if index is not None:
            jobs = list(program.jobs)
            jobs[index] = replace(jobs[index], **{name: value})
            name, value = "jobs", tuple(jobs)
        program = replace(program, **{name: value})
    return settled(program)
