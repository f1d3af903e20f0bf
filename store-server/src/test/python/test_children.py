"""What is known of a process's children."""

import pytest

NESTED = """
    import multiprocessing
    start_processes = torch.multiprocessing.start_processes

    def declare(index, port):
        dist.TCPStore('a', port)

    def outer(index, method):
        if index == 1:
            declare(index, 1)
            start_processes(declare, (2,), 1, method)
            child = multiprocessing.get_context(method).Process(target=declare, args=(0, 3))
            child.start()
            child.join()

    if __name__ == '__main__':
        assert start_processes(fn=outer, args=(METHOD,), nprocs=2, start_method=METHOD) == [0, 0]
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_only_the_direct_children_of_a_call_name_it(agent, programs, method):
    programs.run(NESTED.replace("METHOD", repr(method)))

    outer, inner, plain = agent.heard("declare")
    assert (outer["call_size"], outer["call_index"], inner["call_size"], inner["call_index"]) == (2, 1, 1, 0)
    assert outer["call"] != inner["call"]
    assert "call" not in plain
    ended = [(message["call"], message["call_index"]) for message in agent.heard("call_ended")]
    assert sorted(ended) == sorted([(outer["call"], 0), (outer["call"], 1), (inner["call"], 0)])
    started = {pid for message in agent.heard("started") for pid in message["pids"]}
    assert {outer["pid"], inner["pid"], plain["pid"]} < started


def test_a_child_without_the_hook_runs_its_function(agent, programs):
    lines = programs.run("""
        def show(index, word):
            print(index, word, '_muster_hook' in sys.modules)

        if __name__ == '__main__':
            os.environ['MUSTER_HOOK'] = 'off'
            torch.multiprocessing.start_processes(show, ('hello',))
    """)

    assert lines == ["0 hello False"]


def test_a_child_is_stopped_by_a_terminate_and_dismissed_by_a_clean_end(agent, programs):
    lines = programs.run("""
        import multiprocessing
        for _ in range(2):
            child = multiprocessing.get_context('fork').Process(target=time.sleep, args=(60,), daemon=True)
            child.start()
            print(child.pid)
        child.terminate()
        child.join()
    """)

    assert [message["pids"] for message in agent.heard("dismissing")] == [[int(lines[0])]]
    assert [message["pids"] for message in agent.heard("stopping")] == [[int(lines[1])]]


def test_the_status_of_a_child_that_fails_is_passed_on(agent, programs):
    programs.run("""
        import multiprocessing, subprocess
        subprocess.run(['/bin/sh', '-c', 'kill -SEGV $$']), subprocess.run(['/bin/sh', '-c', ':'])
        child = multiprocessing.get_context('fork').Process(target=os._exit, args=(3,))
        child.start(); child.join()
    """)

    assert [message["code"] for message in agent.heard("reaped")] == [-11, 3]
