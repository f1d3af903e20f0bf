"""What is reported when a group or a process ends, and how long that is waited for."""

import itertools
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from fake_agent import SILENCE

# Adds up how long the hook is prepared to wait, so that no test depends on how long things take.
COUNT_WAITS = """
    import _muster_hook.agent as talk
    waits, is_readable = [], talk._is_readable
    talk._is_readable = lambda connection, seconds: waits.append(seconds) or is_readable(connection, seconds)
"""


@pytest.mark.parametrize(
    ("ending", "status", "error"),
    [
        ("pass", 0, None),
        ("raise ValueError('boom')", 1, "ValueError: boom"),
        ("sys.exit(3)", 3, "it exited with 3"),
        ("os._exit(4)", 4, "it exited with 4"),
        ("try: sys.exit(3)\nexcept SystemExit: pass", 0, None),
    ],
)
def test_the_end_is_reported_and_only_the_last_report_is_final(agent, programs, ending, status, error):
    programs.run(f"dist.init_process_group()\n{ending}", status)

    *earlier, last = agent.heard("exit")
    assert last["final"]
    assert not any(report["final"] for report in earlier)
    assert {report.get("error") for report in agent.heard("exit")} == {error}


@pytest.mark.parametrize(
    "ending",
    [
        "os.execv('/bin/sh', ['sh', '-c', ':'])",
        "import atexit, multiprocessing.util as util, multiprocessing as mp\n"
        "done = mp.get_context('fork').Event()\n"
        "mp.get_context('fork').Process(target=done.wait).start()\n"
        "util.Finalize(None, done.set, exitpriority=1)",
    ],
)
def test_a_process_that_lives_on_makes_no_final_report(agent, programs, ending):
    programs.run(f"dist.init_process_group()\n{ending}")

    assert {report["final"] for report in agent.heard("exit")} == {False}


def test_the_programs_exit_handlers_run_before_the_port_is_given_up(agent, programs):
    programs.run("import atexit; atexit.register(dist.destroy_process_group); dist.init_process_group()")

    # Each holder of the store settles as it goes.
    assert [request for request, _ in itertools.groupby(agent.requests())][-3:] == ["destroyed", "settle", "exit"]


def test_every_report_of_a_childs_end_has_its_first_error(agent, programs):
    programs.run("""
        def fail(index):
            dist.init_process_group()
            sys.stderr = None
            raise ValueError('boom')
        assert torch.multiprocessing.start_processes(fail, start_method='fork') == [1]
    """)

    assert {report["error"] for report in agent.heard("exit")} == {"ValueError: boom"}


@pytest.mark.parametrize("rank", [0, 1])
def test_only_a_host_settles_after_its_destroy_and_when_it_lets_go_of_a_group_that_it_kept(agent, programs, rank):
    programs.run(
        f"dist.init_process_group(rank={rank}); kept = dist.group.WORLD; dist.destroy_process_group()\n"
        "sys.modules['_muster_hook'].AGENT.say('kept'); del kept; os._exit(0)"
    )

    told = [request for request, _ in itertools.groupby(agent.requests()[3:])]
    assert told == (["destroyed", "say", "exit"] if rank else ["destroyed", "settle", "say", "settle", "exit"])


def test_a_silent_agent_is_waited_for_once_and_again_when_it_has_answered(agent, programs):
    agent.replies.update(destroyed=SILENCE, stopping=SILENCE)

    lines = programs.run(
        COUNT_WAITS
        + """
    from _muster_hook.messages import Stopping
    dist.init_process_group(rank=1)
    for step in (dist.destroy_process_group, lambda: talk.AGENT.tell(Stopping([1]))):
        step()
        print(0 < sum(waits) <= 0.2, sum(waits) == 0)
        waits.clear()
    dist.init_process_group(rank=1)
    dist.destroy_process_group()
    print(sum(waits) > 0)
    """
    )

    assert lines == ["True False", "False True", "True"]
    assert agent.heard("stopping")


def test_a_host_does_not_wait_on_for_an_agent_that_is_stopped(programs):
    serve = "from fake_agent import *; agent = FakeAgent(); print(agent.name, flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-B", "-c", serve], cwd=Path(__file__).parent, **pipes) as frozen:
        code = f"""
    dist.init_process_group()
    os.kill({frozen.pid}, {signal.SIGSTOP})
    while ') T ' not in open('/proc/{frozen.pid}/stat').read():
        time.sleep(0.001)
    dist.destroy_process_group()
    print(sum(waits) <= 0.2)
    """
        try:
            assert programs.run(COUNT_WAITS + code, MUSTER_AGENT=frozen.stdout.readline().strip()) == ["True"]
        finally:
            frozen.kill()


def test_an_exit_that_was_caught_is_no_error_at_the_destroy(agent, programs):
    programs.run("dist.init_process_group()\ntry: sys.exit(2)\nexcept SystemExit: pass\ndist.destroy_process_group()")

    assert "error" not in agent.heard("destroyed")[0]


@pytest.mark.parametrize(("ending", "status", "unknown"), [("raise SystemExit(1)", 1, True), ("sys.exit(0)", 0, False)])
def test_an_exit_that_passes_no_wrapper_is_left_to_the_parent_to_tell(agent, programs, ending, status, unknown):
    programs.run(f"dist.init_process_group()\n{ending}", status)

    assert {report["status_unknown"] for report in agent.heard("exit")} == {unknown}


@pytest.mark.parametrize("when", ["before", "code"])
def test_an_error_is_reported_with_its_line_even_if_pytorch_was_never_imported(agent, programs, when):
    programs.run(**{"code": "", when: "def load(): import no_such_module\nload()"}, status=1, RANK="1")

    (report,) = agent.heard("exit")
    assert report["error"] == "ModuleNotFoundError: No module named 'no_such_module'"
    assert (report["told_rank"], report["functions"][0]) == (1, "load")


def test_an_error_that_a_console_has_caught_is_not_reported(agent, programs):
    programs.run("import code, io; sys.stderr = io.StringIO(); code.InteractiveInterpreter().runsource('1 / 0')")

    assert not agent.heard("exit")


@pytest.mark.parametrize("kind", ["TimeoutError", "RuntimeError", "ValueError"])
@pytest.mark.parametrize("parameters", ["number, frame", "*_"])
def test_an_error_from_a_signal_handler_reaches_the_program_through_the_hook(agent, programs, kind, parameters):
    programs.run(
        f"""
        import signal, _muster_hook.agent as talk
        dist.init_process_group()
        def alarm({parameters}):
            raise {kind}("the step took too long")
        signal.signal(signal.SIGALRM, alarm)
        def interrupted(*_):
            talk._is_readable = is_readable
            signal.raise_signal(signal.SIGALRM)
        is_readable, talk._is_readable = talk._is_readable, interrupted
        try:
            dist.destroy_process_group()
        except {kind}:
            sys.exit(7)
    """,
        7,
    )


def test_a_loader_workers_error_is_told_without_its_traceback(agent, programs):
    caught = (
        "Caught KeyError in DataLoader worker process 0.\nOriginal Traceback (most recent call last):\n"
        + '  File "data.py", line 3, in fetch\n    return rows[name]\n' * 40
        + "KeyError: 'label'\n"
    )
    programs.run(f"dist.init_process_group()\nraise RuntimeError({caught!r})", 1)

    assert agent.heard("exit")[-1]["error"] == (
        "RuntimeError: Caught KeyError in DataLoader worker process 0. KeyError: 'label'"
    )
