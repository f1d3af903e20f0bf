"""Writes a program as a Python file, which says all that is needed to run it again."""

import ast
import pprint

from .plan import COMMANDS, OUTSIDE
from .rank_code import port_of, rank_function
from .schedule import slots_of

SCRIPT_PYTHON = '"$PYTHON" program.py'


def source_of(program):
    """Its LAYOUT says where each process starts. `program.py NAME` is the process that runs the function NAME."""
    slots = slots_of(program)
    functions, places = [], {}
    for slot in slots:
        functions.append(rank_function(slot, program))
        if slot.job.parent:
            functions.append((f"{slot.name}_spawn()", [*_before_start(slot, 0), f"return {_spawn_call(slot, 0)}"]))
        for name, place, lines in _processes(slot):
            functions.append((f"{name}()", lines))
            places[name] = place
    for name, place, lines in _shared_processes(program, slots):
        functions.append((f"{name}()", lines))
        places[name] = place
    layout = {"server": program.server, "processes": places}
    if program.has_script:
        scripted = [name for name, place in places.items() if place == COMMANDS[0]]
        layout["processes"] = {name: place for name, place in places.items() if name not in scripted}
        layout["script"] = list(_script(program, scripted))
    parts = [f"from launches.steps import *\n\nLAYOUT = {pprint.pformat(layout, width=110, sort_dicts=False)}"]
    parts += ["\n    ".join([f"def {signature}:", *lines]) for signature, lines in functions]
    return "\n\n".join([*parts, "main(globals())\n"])


def layout_of(source):
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Assign) and getattr(statement.targets[0], "id", "") == "LAYOUT":
            return ast.literal_eval(statement.value)
    raise ValueError("the program has no LAYOUT")


def _processes(slot):
    """The name, place and lines of each process that a job starts with."""
    job, name = slot.job, slot.name
    parent_hosts = job.store == "launcher" and job.launcher == "spawn" and not job.parent
    hosts_store = f"store = host_settings({job.hosts[0]!r}, {slot.port()})"
    for node in range(0 if job.parent else job.nodes):
        lines = list(_before_start(slot, node))
        if job.is_torchrun:
            lines += _torchrun(slot, node)
        elif job.launcher == "processes":
            lines.append(f"{name}_rank({node})")
        elif parent_hosts and node == 0:
            lines += [hosts_store, f"join({_spawn_call(slot, node)})", f"wait_until_gone{_ranks(slot)}"]
        else:
            lines.append(f"join({_spawn_call(slot, node)})")
        yield f"{name}_node{node}", job.places[node], lines
    if job.store == "launcher" and not parent_hosts:
        lines = [*_after_earlier_wave(slot), hosts_store, f"wait_until_gone{_ranks(slot)}"]
        yield f"{name}_launcher", job.places[0], lines
    if job.monitor:
        yield f"{name}_monitor", job.monitor, [f'monitor("{name}")']
    if job.engine:
        yield f"{name}_engine", job.engine, [f'engine("{name}")']
    if job.rebind == "afterwards":
        lines = [f"wait_until_gone{_port_holders(slot)}", f'record("{name} binds again", can_listen({port_of(slot)}))']
        yield f"{name}_rebinder", COMMANDS[0], lines


def _shared_processes(program, slots):
    calls = {way: [f"{slot.name}_spawn" for slot in slots if slot.job.parent == way] for way in ("shared", "thread")}
    if any(calls.values()):
        in_turn, in_threads = (", ".join(calls[way]) for way in ("shared", "thread"))
        yield "parent", COMMANDS[0], [f"spawn_all(in_turn=[{in_turn}], in_threads=[{in_threads}])"]
    if program.signal:
        last = slots[-1]
        others = [name for slot in slots[:-1] for name in _everyone(slot)]
        others += [name for name in _everyone(last) if name.endswith(("_monitor", "_engine"))]
        lines = [f"wait_until_gone{tuple(others + ['parent'] * any(calls.values()))}"]
        lines.append(f'signal_command("{program.signal}", "{last.name}", size={last.job.size})')
        yield "scheduler", OUTSIDE, lines
    if program.background == "daemon":
        yield "user", OUTSIDE, ["use_daemon()"]


def _ranks(slot):
    return tuple(f"{slot.name} rank {rank}" for rank in range(slot.job.size))


def _port_holders(slot):
    job = slot.job
    nodes = () if job.parent else tuple(f"{slot.name}_node{node}" for node in range(job.nodes))
    has_launcher = job.store == "launcher" and (job.launcher == "processes" or job.parent)
    return (nodes or _ranks(slot)) + ((f"{slot.name}_launcher",) if has_launcher else ())


def _everyone(slot):
    return tuple(dict.fromkeys(_port_holders(slot) + tuple(name for name, _, _ in _processes(slot))))


def _after_earlier_wave(slot):
    if slot.earlier_wave:
        yield f"wait_until_gone{sum(map(_everyone, slot.earlier_wave), ())}"


def _before_start(slot, node):
    yield from _after_earlier_wave(slot)
    if slot.job.port and node == 0:
        for trial in slot.earlier_trials()[-1:]:
            yield f'wait_until_hosting("{trial.name}")'
        if slot.job.port == "scan":
            yield f'announce("{slot.name} port", scan_for_free_port())'


def _spawn_call(slot, node):
    job = slot.job
    method = "spawn" if job.imports else "fork"
    return (
        f'spawn({slot.name}_rank, ranks={list(range(node * job.per_node, (node + 1) * job.per_node))}, by="{method}")'
    )


def _torchrun(slot, node):
    job, host = slot.job, slot.job.hosts[node]
    flags = (
        f"--nnodes={job.nodes} --nproc_per_node={job.per_node} --max_restarts={2 if job.restart else 0} "
        + {
            "static": f"--node_rank={node} --master_addr={host} --master_port={{port}}",
            "c10d": f"--rdzv_backend=c10d --rdzv_id={slot.name} --rdzv_endpoint={host}:{{port}}",
            "standalone": "--standalone",
        }[job.launcher]
    )
    if job.launcher != "standalone":
        yield f"port = {port_of(slot)}"
    yield f'take_turn("{slot.name}{node}", after={slot.predecessors()[node]!r})'
    if job.waits_for_port and node > 0:
        yield f"wait_until_open({host!r}, port)"
    if job.restart == "after init" and job.launcher != "static":
        yield "give_each_attempt_a_store()"
    yield f'torchrun({slot.name}_rank, f"{flags}", forks={not job.imports})'


def _script(program, processes):
    python = " ".join([SCRIPT_PYTHON, *processes])
    if program.background == "log":
        survive = "trap '' INT TERM; " if program.signal else ""
        yield f"exec > >({survive}while read -r line; do sleep 0.05; echo $line >> results/log; done)"
    if program.background == "nohup":
        yield f"nohup {python} > nohup.log 2>&1 &"
    elif program.background == "log":
        yield from ["seq 10", f"{'exec ' * program.execs}{python} >&2 || exit", "seq 11 50"]
    else:
        yield f"exec {python}" if program.execs else f"{python} || exit"
    yield f"exit {program.status}"
