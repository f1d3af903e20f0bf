"""The watcher sees where a rank is, and the rank sees nothing of the watcher."""

import shutil

import pytest


@pytest.fixture(autouse=True)
def watched(agent):
    agent.replies["declare"] = {"id": 1, "period_millis": 1}


def in_function(name):
    return lambda position: name in position["functions"]


def test_a_position_names_the_call_and_the_programs_line(agent, programs):
    process = programs.start("dist.init_process_group()\ndef train(): dist.barrier(sys.stdin.read)\ntrain()")

    position = agent.wait_for("position", in_function("barrier"))

    assert (position["call"], position["group"], position["functions"][0]) == ("barrier", "", "train")
    programs.finish(process)
    assert agent.heard("exit")[0]["watched"] == 1


def test_the_watcher_may_be_asked_for_only_once_the_store_is_there(agent, programs):
    agent.replies["declare"] = {"id": 1}
    agent.replies["await"]["period_millis"] = 1
    process = programs.start("dist.init_process_group(); sys.stdin.read()")

    assert agent.wait_for("position")["id"] == 1
    programs.finish(process)


def test_a_side_rendezvous_that_comes_to_nothing_leaves_the_group_watched(agent, programs):
    agent.replies["declare"] = lambda message: {"id": message["port"], "period_millis": 1}
    served = agent.replies["await"]
    agent.replies["await"] = lambda message: {"direct": True} if message["id"] == 2 else served
    process = programs.start("dist.init_process_group(); dist.TCPStore('a', 2); dist.barrier(sys.stdin.read)")

    assert agent.wait_for("position", in_function("barrier"))["id"] == 29500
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
        def sample():
            events.append('sample'); time.sleep(0.002); events.append('sampled')
            return read()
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

    assert agent.wait_for("say")["line"].startswith("a rank is no longer watched: TypeError")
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
