"""The wrappers of torchrun's parts, each around an outline of that part."""

import pytest
from fake_agent import SILENCE

ELASTIC = """
    from types import SimpleNamespace
    from _muster_hook.patches import c10d_rendezvous_backend, dynamic_rendezvous

    class Address:
        MASTER_ADDR_KEY, MASTER_PORT_KEY = 'host', 'port'
        def __init__(self, master_addr, master_port):
            self.master_addr, self.master_port = master_addr, master_port

    class Keys(dict):
        def set(self, key, value): self[key] = value.encode()
        def check(self, keys): return all(key in self for key in keys)

    class Handler:
        _bootstrap_store_info = _shared_tcp_store_server = None
        def _get_world(self): return self.rank, 2
        def shutdown(self): return True
        def next_rendezvous(self):
            rank, _ = self._get_world()
            if self._bootstrap_store_info is None:
                if rank == 0:
                    self._shared_tcp_store_server = dist.TCPStore('me', 0, is_master=True)
                    self.keys.update(host=b'me', port=b'%d' % self._shared_tcp_store_server.port)
                self._bootstrap_store_info = Address(self.keys['host'].decode(), int(self.keys['port']))
            assert rank != 0 or self._shared_tcp_store_server
            return SimpleNamespace(store=self.keys, rank=rank, _bootstrap_store_info=self._bootstrap_store_info)

    class Holder:
        _settings = SimpleNamespace(keep_alive_interval=timedelta(seconds=5), keep_alive_max_attempt=3)
        _state = SimpleNamespace(complete=True, participants={'node': 0}, round=4)
        def _sanitize(self): print('dropped')

    class Backend:
        get_state = None

    backend = SimpleNamespace(__name__='backend', C10dRendezvousBackend=Backend)
    backend._create_tcp_store = lambda params: dist.TCPStore('node0', 29400)
    c10d_rendezvous_backend.patch(backend)
    dynamic_rendezvous.patch(SimpleNamespace(DynamicRendezvousHandler=Handler, _BackendRendezvousStateHolder=Holder))
    dynamic_rendezvous.SECONDS_BETWEEN_LOOKS = 0
    store = backend._create_tcp_store(SimpleNamespace(max_nodes=3, get_as_bool=lambda name: False))
    handler = Handler()

    def meet(rank, **published):
        handler.rank, handler.keys = rank, Keys(published)
        address = handler.next_rendezvous()._bootstrap_store_info
        print(address.master_addr, address.master_port, handler.keys.get('host', b'-').decode())
"""


def test_a_launchers_stores_are_declared_as_such(agent, programs):
    programs.run(ELASTIC + "    meet(0)")

    own, for_workers = agent.heard("declare")
    assert {"role": "launcher", "nodes": 3, "told_not_to_host": True, "for_workers": False}.items() <= own.items()
    assert {"role": "launcher", "for_workers": True, "port": 0}.items() <= for_workers.items()


def test_the_first_node_keeps_its_server_and_publishes_it_in_every_round(agent, programs):
    lines = programs.run(ELASTIC + "    meet(0); meet(0); meet(1, host=b'new', port=b'7'); meet(0)")

    assert lines == ["me 29500 me", "me 29500 me", "new 7 new", "me 29500 me"]
    assert len(agent.heard("declare")) == 2


def test_another_node_keeps_its_address_unless_one_is_published_or_it_becomes_the_first(programs):
    lines = programs.run(
        ELASTIC + "    meet(1, host=b'old', port=b'5'); meet(1); meet(1, host=b'new', port=b'7'); meet(0)"
    )

    assert lines == ["old 5 old", "old 5 -", "new 7 new", "me 29500 me"]


@pytest.mark.parametrize(
    ("is_served", "reply", "lines"),
    [
        (True, {"millis": 15_000}, ["dropped"]),
        (True, {"millis": 14_999}, []),
        (True, SILENCE, []),
        (False, SILENCE, ["dropped"]),
    ],
)
def test_nodes_are_dropped_only_if_they_could_have_been_heard(agent, programs, is_served, reply, lines):
    agent.replies.update(in_touch=reply, declare={"id": 1} if is_served else {"direct": True})
    patient = (
        "" if reply is SILENCE else "    import _muster_hook.agent as talk; talk.Agent.tell.__defaults__ = (40,)\n"
    )

    assert programs.run(ELASTIC + patient + "    Holder()._sanitize()") == lines


@pytest.mark.parametrize(("reply", "port"), [({"taken": True}, "29500"), ({"taken": True, "port": 31000}, "31000")])
def test_workers_get_the_agents_port_and_are_reported(agent, programs, reply, port):
    agent.replies["workers"] = reply

    lines = programs.run("""
        from types import SimpleNamespace
        from _muster_hook.patches import elastic_agent

        class Agent:
            def _stop_workers(self): pass

        def start_processes(envs):
            print(*envs[0].values())
            return SimpleNamespace(pids=lambda: {0: 77})

        module = SimpleNamespace(__name__='agent', start_processes=start_processes, LocalElasticAgent=Agent)
        elastic_agent.patch(module)
        worker = dict(MASTER_ADDR='a', MASTER_PORT='29500', TORCHELASTIC_USE_AGENT_STORE='True')
        module.start_processes(envs={0: worker})
        Agent()._stop_workers()
    """)

    assert lines == [f"a {port} True"]
    assert agent.heard("started")[0]["pids"] == [77]
    assert sorted(agent.requests()) == ["restart", "started", "workers"]


@pytest.mark.parametrize(
    ("is_failing", "is_host", "closed_on"), [(True, True, "spare"), (True, False, "first"), (False, True, "first")]
)
def test_an_old_host_that_fails_closes_its_rendezvous_on_a_fresh_connection(programs, is_failing, is_host, closed_on):
    code = f"""
    if {is_host}:
        server = dist.TCPStore('me', 29400, is_master=True)
    state = SimpleNamespace(_store=store)
    handler._state_holder = SimpleNamespace(_backend=state)
    try:
        assert not {is_failing}
        handler.shutdown()
    except AssertionError:
        handler.shutdown()
    print('first' if state._store is store else 'spare')
    """

    assert programs.run(ELASTIC + code, torch="1.9.0") == [closed_on]


@pytest.mark.parametrize(("participants", "after"), [({}, "False 5"), ({"node": 0}, "True 4")])
def test_a_round_that_every_node_has_left_gives_way_to_the_next(programs, participants, after):
    code = f"""
    Holder._state.participants = {participants}
    Holder()._sanitize()
    print(Holder._state.complete, Holder._state.round)
    """

    assert programs.run(ELASTIC + code, torch="1.9.0")[-1] == after
