"""What becomes of a TCPStore, for each reply of the agent's."""

import signal

import pytest
from fake_agent import HANG_UP, SILENCE

INIT_AND_SHOW_ERROR = """
    try:
        dist.init_process_group(rank=1)
    except Exception as error:
        print(type(error).__name__, error)
"""


def test_a_served_store_is_a_client_of_the_agent_and_shows_the_asked_address(agent, programs):
    lines = programs.run("store = dist.init_process_group(); print(store.built_as, store.host, store.port)", RANK="0")

    assert lines == ["('127.0.0.1', 40001, False) node0 29500"]
    assert agent.requests()[:3] == ["hold", "declare", "await"]
    expected = {
        "role": "rank",
        "host": "node0",
        "port": 29500,
        "is_master": True,
        "rank": "0",
        "size": "2",
        "RANK": "0",
    }
    assert expected.items() <= agent.heard("declare")[0].items()


@pytest.mark.parametrize(
    ("torch", "seconds", "dialect", "connect", "gather", "goes_on"),
    [
        ("1.8.1", 3, "V1_8", 4000, 4000, True),
        ("2.0.1", 3.5, "V1_9", 4500, 4000, True),
        ("2.1.2", 3, "V2_1", 4000, 4000, True),
        ("2.4.1", 0, "V2_2", -1, -1, False),
        ("2.5.0", 3, "V2_2", 9000, 4000, False),
        ("2.14.1", 100, "V2_2", 260_000, 101_000, False),
    ],
)
def test_each_release_waits_as_long_as_pytorch(agent, programs, torch, seconds, dialect, connect, gather, goes_on):
    programs.run(f"dist.init_process_group(seconds={seconds})", torch=torch)

    waited = agent.heard("await")[0]
    assert agent.heard("declare")[0]["dialect"] == dialect
    assert (waited["connect_millis"], waited["gather_millis"], waited["goes_on"]) == (connect, gather, goes_on)


@pytest.mark.parametrize(
    ("torch", "reply", "expected"),
    [
        ("1.9.0", {"timed_out": "host"}, "RuntimeError connect() timed out."),
        ("2.1.2", {"timed_out": "host"}, "TimeoutError The client socket has timed out after 3s while trying to"),
        ("2.4.1", {"timed_out": "host"}, "DistNetworkError The client socket has timed out after 3s while"),
        ("2.5.0", {"timed_out": "host"}, "timed out after 3000ms while trying to connect to (node0, 29500)."),
        ("2.14.1", {"timed_out": "peers"}, "DistStoreError Timed out after 4 seconds waiting for clients."),
        ("2.14.1", {"cut_off": True}, "DistNetworkError The connection to the store was closed"),
        ("2.14.1", HANG_UP, "DistNetworkError The connection to the store was closed"),
        ("2.14.1", {"error": "no such rank"}, "DistNetworkError Muster: no such rank"),
    ],
)
def test_a_refusal_raises_pytorchs_error_with_the_explanation(agent, programs, torch, reply, expected):
    agent.replies.update({"await": reply, "failed": {"explanation": "rank 0 never came"}})

    error, explanation = programs.run(INIT_AND_SHOW_ERROR, torch=torch)

    assert expected in error
    assert explanation == "Muster: rank 0 never came"
    assert [failed["timed_out"] for failed in agent.heard("failed")] == [reply is not HANG_UP and "timed_out" in reply]


def test_ctrl_c_ends_the_wait_of_a_programs_own_client_and_is_reported(agent, programs):
    agent.replies["await"] = SILENCE
    handle = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = programs.start("dist.TCPStore('node0', 29500)", before=handle)
    agent.wait_for("await")

    process.send_signal(signal.SIGINT)

    programs.finish(process, -signal.SIGINT)
    assert agent.heard("declare")[0]["role"] == "guest"
    assert agent.heard("failed")[0]["error"] == "KeyboardInterrupt"


@pytest.mark.parametrize("request_", ["declare", "await"])
def test_a_group_that_goes_direct_is_declared_again_to_be_watched(agent, programs, request_):
    programs.variables["MUSTER_WATCH_MILLIS"] = "5"
    first = {"direct": True} if request_ == "declare" else {"id": 1, "is_watched": True}
    own = {"id": 2, "run": 1, "is_watched": True}
    agent.replies["declare"] = lambda message: own if message["role"] == "own_store" else first
    agent.replies["await"] = {"direct": True}
    process = programs.start("print(dist.init_process_group().built_as); input(); dist.destroy_process_group()")
    agent.wait_for("position", lambda position: position.get("watched") == 2)
    process.stdin.write("\n")

    assert programs.finish(process) == ["('node0', 29500, True)"]
    assert {"store": "TCPStore", "port": 29500, "init": 1}.items() <= agent.heard("declare")[1].items()
    assert [destroyed["id"] for destroyed in agent.heard("destroyed")] == [2]
    assert not agent.heard("settle")


def test_a_host_may_be_sent_on_as_a_client(agent, programs):
    agent.replies["await"] = {"direct": True, "as_client": True}
    code = "print(dist.TCPStore('node0', 29500, 2, True).built_as)"

    lines = programs.run(code, TORCHELASTIC_USE_AGENT_STORE="True", MASTER_PORT="29500")

    assert lines == ["('node0', 29500, False)"]
    assert agent.heard("declare")[0]["may_be_client"]


def test_pytorchs_own_error_names_the_holder_of_the_port(agent, programs):
    agent.replies["await"] = {"direct": True, "holder": "port 29500 is held by pid 7 (nc)"}
    refuse = "\n    def refuse(): raise RuntimeError('in use')\n    dist.BEHAVIOURS['connect'] = refuse"

    assert programs.run(refuse + INIT_AND_SHOW_ERROR) == [
        "RuntimeError in use",
        "Muster: port 29500 is held by pid 7 (nc)",
    ]
    assert not agent.heard("failed")


def test_a_forked_child_knows_which_ports_its_parent_has_hosted(agent, programs):
    programs.run("""
        dist.TCPStore('node0', 29500, is_master=True, multi_tenant=True)
        if os.fork() == 0:
            dist.TCPStore('node0', 29500, is_master=True, multi_tenant=True)
            dist.TCPStore('node0', 29501, is_master=True, multi_tenant=True)
            os._exit(0)
        os.wait()
    """)

    assert [declared["has_hosted"] for declared in agent.heard("declare")] == [False, True, False]
    assert len({hold["pid"] for hold in agent.heard("hold")}) == 2


def test_a_listening_socket_and_bad_arguments_are_left_to_pytorch(agent, programs):
    programs.run(
        "dist.TCPStore('node0', 29500, master_listen_fd=3); dist.TCPStore('node0', 70000); dist.TCPStore(1, '2')"
    )

    assert agent.requests() == []


def test_without_an_agent_the_store_is_pytorchs_and_that_is_said_once(programs):
    code = "for _ in range(2): print(dist.init_process_group().built_as); dist.destroy_process_group()"
    process = programs.start(code, MUSTER_AGENT="muster-test-nobody")

    output, errors = process.communicate()

    assert output.splitlines() == ["('node0', 29500, True)"] * 2
    assert errors.count("cannot reach its `muster run`") == 1


def test_only_a_write_that_muster_may_serve_makes_a_round_trip(agent, programs):
    agent.replies["declare"] = lambda message: {"id": 1} if message["port"] == 1 else {"direct": True}

    lines = programs.run("""
        class InPython(dist.Store): pass
        served, client, host = dist.TCPStore('a', 1), dist.TCPStore('a', 2), dist.TCPStore('a', 3, is_master=True)
        for store in (served, client, host, dist.FileStore(), dist.HashStore(), InPython()):
            for each in (store, dist.PrefixStore('a', dist.PrefixStore('b', store))):
                each.set(); each.append(); each.multi_set(); each.queue_push()
            print(dist.CALLS.count('num_keys'))
            dist.CALLS.clear()
    """)

    assert lines == ["8", "8", "0", "0", "0", "0"]


def test_a_write_to_a_closed_store_returns(programs):
    lines = programs.run("""
        def closed(): raise dist.DistNetworkError('closed')
        dist.BEHAVIOURS['num_keys'] = closed
        store = dist.TCPStore('a', 1)
        print(store.set(), store.set(), dist.CALLS)
    """)

    assert lines == ["None None ['set', 'num_keys', 'set']"]


def test_an_old_client_writes_beside_a_wait_on_one_spare_connection(programs):
    code = """
        dist.BEHAVIOURS['connect'] = lambda: dist.CALLS.append('connect')
        store = dist.TCPStore('a', 1)
        dist.BEHAVIOURS['wait'] = dist.PrefixStore('a', store).set
        store.wait()
        store.wait()
        store.set()
        print(*dist.CALLS)
    """

    assert programs.run(code, torch="1.9.0") == ["connect wait connect set num_keys wait set num_keys set num_keys"]


@pytest.mark.parametrize(("proposals", "attempt", "calls"), [(0, 4, "add add"), (1, 7, "add wait add")])
def test_the_first_rank_decides_the_attempt_with_safe_calls_only(programs, proposals, attempt, calls):
    code = f"""
        keys = {{'muster/attempt/1/proposals': {proposals}, 'muster/attempt/1': {7 * proposals}}}
        dist.BEHAVIOURS['add'] = lambda key, amount: keys[key] + amount
        print(dist.init_process_group().prefix, *dist.CALLS)
    """

    lines = programs.run(code, torch="2.1.2", TORCHELASTIC_RUN_ID="a", TORCHELASTIC_RESTART_COUNT="4")

    assert lines == [f"/worker/attempt_{attempt} {calls}"]
