"""The watcher sees where a rank is, and the rank sees nothing of the watcher."""

import shutil
import signal
import sys

import pytest


@pytest.fixture(autouse=True)
def watched(agent, programs):
    programs.variables["MUSTER_WATCH_MILLIS"] = "1"
    agent.replies["declare"] = {"id": 1, "is_watched": True}


def in_function(name):
    return lambda position: name in position["functions"]


def test_a_position_names_the_call_and_the_programs_line(agent, programs):
    process = programs.start("dist.init_process_group()\ndef train(): dist.barrier(sys.stdin.read)\ntrain()")

    position = agent.wait_for("position", in_function("barrier"))

    assert (position["call"], position["group"], position["functions"][0]) == ("barrier", "", "train")
    programs.finish(process)
    assert agent.heard("exit")[0]["watched"] == 1


def test_a_process_is_watched_before_its_init_and_after_its_destroy(agent, programs):
    code = """
        def load(): input()
        def upload(): input()
        load(); dist.init_process_group(); dist.destroy_process_group(); upload()
    """
    process = programs.start(code, RANK="3")

    before = agent.wait_for("position", in_function("load"))
    print(file=process.stdin, flush=True)
    after = agent.wait_for("position", in_function("upload"))
    print(file=process.stdin, flush=True)

    assert before["told_rank"] == 3
    assert not {"watched", "groups"} & {*before, *after}
    programs.finish(process)


@pytest.mark.skipif(sys.version_info < (3, 10), reason="Python shows other threads' exceptions from 3.10")
def test_the_exception_that_a_rank_handles_is_shown_without_running_its_code(agent, programs):
    process = programs.start("""
        class Odd(Exception):
            def __str__(self): os.abort()
        dist.init_process_group()
        try: raise Odd('no batch', object())
        except Odd: dist.barrier(sys.stdin.read)
    """)

    assert agent.wait_for("position", lambda position: "handling" in position)["handling"] == "Odd: no batch"
    programs.finish(process)


def test_the_thread_that_keeps_a_process_alive_is_shown(agent, programs):
    process = programs.start("""
        import threading
        def log(): sys.stdin.read()
        threading.Thread(target=log, name='a').start()
    """)

    position = agent.wait_for("position", lambda position: "held_by" in position)

    assert (position["held_by"], position["functions"][0]) == ('its thread "a"', "log")
    programs.finish(process)


def test_only_a_fork_that_is_to_be_a_rank_gets_a_thread(programs):
    lines = programs.run("""
        import multiprocessing
        def helper(task): print(len(os.listdir('/proc/self/task')))
        def worker(rank): helper(rank)
        for target in (helper, worker):
            child = multiprocessing.get_context('fork').Process(target=target, args=(0,))
            child.start(); child.join()
    """)

    assert lines == ["1", "2"]


def test_faulthandler_looks_untouched_and_is_the_programs_when_it_wants_it(programs, tmp_path):
    code = f"""
        import faulthandler
        dist.init_process_group()
        print(faulthandler.is_enabled())
        faulthandler.enable(open({str(tmp_path / "crash")!r}, 'w'))
        print(faulthandler.is_enabled())
        os.abort()
    """

    assert programs.run(code, status=-signal.SIGABRT) == ["False", "True"]
    assert "Fatal Python error: Aborted" in (tmp_path / "crash").read_text()


@pytest.mark.parametrize("is_served", [False, True])
def test_a_side_rendezvous_leaves_the_group_watched(agent, programs, is_served):
    agent.replies["declare"] = lambda message: {"id": message["port"], "is_watched": True}
    served = agent.replies["await"]
    agent.replies["await"] = lambda message: {"direct": True} if message["id"] == 2 and not is_served else served
    process = programs.start("dist.init_process_group(); dist.TCPStore('a', 2); dist.barrier(sys.stdin.read)")

    assert agent.wait_for("position", in_function("barrier"))["watched"] == 29500
    programs.finish(process)


def test_the_collector_is_never_switched(agent, programs):
    before = "import gc; gc.enable = gc.disable = gc.set_threshold = None"
    process = programs.start("dist.init_process_group(); dist.barrier(sys.stdin.read)", before=before)

    agent.wait_for("position", in_function("barrier"))
    programs.finish(process)
    assert not agent.heard("say")


@pytest.mark.parametrize("call", ["get", "compare_set"])
def test_no_sample_is_taken_during_an_unsafe_call_and_a_loop_of_them_is_still_watched(programs, call):
    code = f"""
        from _muster_hook.probes import counts
        events, read = [], counts.read
        def sample(*most):
            events.append('sample'); time.sleep(0.002); events.append('sampled')
            return read(*most)
        def unsafe(key):
            events.append('call'); time.sleep(0.002); events.append('called')
        counts.read, dist.BEHAVIOURS['{call}'] = sample, unsafe
        store = dist.init_process_group()
        while events.count('sampled') < 20 or events.count('called') < 20:
            store.{call}('key')
        print(sorted(set(zip(events[::2], events[1::2]))))
    """

    assert programs.run(code, torch="1.9.0") == ["[('call', 'called'), ('sample', 'sampled')]"]


def test_a_rank_is_watched_while_its_get_waits_for_the_key(agent, programs):
    code = """
        def missing(keys): sys.stdin.read()
        dist.BEHAVIOURS['wait'] = missing
        dist.init_process_group().get('key')
        print(*dist.CALLS)
    """
    process = programs.start(code, torch="1.9.0")

    agent.wait_for("position", in_function("missing"))
    assert programs.finish(process) == ["wait get"]


def test_the_watcher_hangs_up_during_a_long_unsafe_call_and_returns_after_it(agent, programs):
    code = """
        dist.BEHAVIOURS['get'] = lambda key: input()
        dist.init_process_group(); input(); dist.FileStore().get('key'); dist.barrier(sys.stdin.read)
    """
    process = programs.start(code, torch="1.9.0")
    agent.wait_for("position")

    print(file=process.stdin, flush=True)
    agent.wait_for("position", lambda position: "closed" in position)
    print(file=process.stdin, flush=True)

    agent.wait_for("position", in_function("barrier"))
    programs.finish(process)


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize(
    "patch", ["from gevent import monkey; monkey.patch_all()", "import pytest_socket; pytest_socket.disable_socket()"]
)
def test_patched_sockets_and_threads_change_nothing(agent, programs, patch, when):
    pytest.importorskip("gevent" if "gevent" in patch else "pytest_socket")
    code = f"""
        {patch if when == "after" else ""}
        import signal
        dist.init_process_group()
        time.sleep(0.01)
        def train(): dist.barrier(sys.stdin.read)
        train()
        print(signal.pthread_sigmask(signal.SIG_BLOCK, []))
    """
    process = programs.start(code, before=patch if when == "before" else "")

    agent.wait_for("position", in_function("train"))
    assert programs.finish(process) == ["set()"]
    assert not agent.heard("say")


def test_a_surprise_in_a_probe_is_said_once_and_the_rank_goes_on(agent, programs):
    process = programs.start("""
        torch.distributed.distributed_c10d._pg_names = None
        for _ in range(2):
            dist.init_process_group(); sys.stdin.read(); dist.destroy_process_group()
    """)

    assert agent.wait_for("say")["line"].startswith("a process is no longer watched: TypeError")
    programs.finish(process)
    assert len(agent.heard("say")) == 1


@pytest.mark.parametrize(("when", "port"), [("before", 29500), ("after", 40001)])
def test_the_hooks_folder_may_go_before_or_after_pytorch_is_imported(agent, programs, tmp_path, when, port):
    programs.hook = shutil.copytree(programs.hook, tmp_path / "hook")
    clean = f"import shutil; shutil.rmtree({str(programs.hook)!r})"
    code = f"""
        {clean if when == "after" else ""}
        torch.cuda.is_initialized = lambda: True
        print(dist.init_process_group().built_as[1])
        sys.stdin.read()
    """
    process = programs.start(code, before=clean if when == "before" else "")
    if when == "after":
        agent.wait_for("position")

    assert programs.finish(process) == [str(port)]
    assert not agent.heard("say")


@pytest.mark.parametrize("name", ["unshare", "setns", "syscall"])
@pytest.mark.parametrize("is_before_torch", [False, True])
def test_a_program_that_looks_up_a_namespace_call_has_a_thread_only_in_a_group(programs, name, is_before_torch):
    lookup = f"import ctypes; call = ctypes.CDLL(None).{name}\n"
    count = "print(len(os.listdir('/proc/self/task')))\n"
    code = f"{count}dist.init_process_group(); {count}dist.destroy_process_group(); {count}"

    lines = programs.run(code, before=lookup) if is_before_torch else programs.run(lookup + code)

    assert lines == ["1", "2", "1"]


def test_a_dump_of_the_threads_shows_only_the_programs(agent, programs):
    process = programs.start("""
        import threading
        def dump():
            sys.stdin.read()
            names = {thread.ident: thread.name for thread in threading.enumerate()}
            print([(names[thread], frame.f_code.co_name) for thread, frame in sys._current_frames().items()])
            print(set(sys._current_exceptions()) <= set(names))
        dump()
    """)

    agent.wait_for("position", in_function("dump"))

    assert programs.finish(process) == ["[('MainThread', 'dump')]", "True"]


@pytest.mark.parametrize("start", ["", "dist.init_process_group()"])
def test_descriptors_that_the_program_has_taken_over_are_left_alone(agent, programs, start):
    process = programs.start(f"""
        import socket
        {start}
        def before(): sys.stdin.readline()
        def after(): sys.stdin.read()
        before()
        taken = [int(name) for name in os.listdir('/proc/self/fd') if int(name) >= 960]
        mine, its_peer = socket.socketpair()
        for number in taken:
            os.dup2(mine.fileno(), number)
        after()
        if os.fork() == 0:
            os._exit(sum(os.write(number, b'x') for number in taken) - len(taken))
        print(len(taken), os.wait()[1], its_peer.recv(1000).strip(b'x'), all(map(os.fstat, taken)))
    """)
    agent.wait_for("position", in_function("before"))
    process.stdin.write("\n")
    process.stdin.flush()

    agent.wait_for("position", in_function("after"))

    assert programs.finish(process) == [f"{2 if start else 1} 0 b'' True"]


def test_a_file_that_has_the_lifelines_descriptor_is_not_closed_by_the_hook_at_the_exit(programs, tmp_path):
    code = f"""
        import ctypes
        from _muster_hook.agent import AGENT
        AGENT.hold()
        number = os.dup2(os.open({str(tmp_path / "log")!r}, os.O_WRONLY | os.O_CREAT), AGENT.lifeline_descriptor())
        # C flushes its files after Python has shut down.
        libc = ctypes.CDLL(None)
        libc.fdopen.restype = ctypes.c_void_p
        libc.fputs(b'saved', ctypes.c_void_p(libc.fdopen(number, b'w')))
    """

    # A watcher that has yet to end would keep the socket from being freed.
    programs.run(code, MUSTER_WATCH_MILLIS="0")

    assert (tmp_path / "log").read_text() == "saved"


def test_a_fork_outside_a_group_draws_no_warning_and_the_parent_is_watched_again(agent, programs):
    process = programs.start("""
        import warnings; warnings.simplefilter('always')
        time.sleep(0.05)
        os.fork() or os._exit(0)
        def wait(): sys.stdin.read()
        wait()
    """)

    agent.wait_for("position", in_function("wait"))
    programs.finish(process)
