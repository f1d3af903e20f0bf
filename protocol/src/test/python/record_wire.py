"""Records what a real client and PyTorch's own server say to each other, as a fixture for RecordedWireTest.

Run it with the Python of the release to record. It writes ../resources/wire/<release>.txt.
Record 2.5 where DNS answers: if its look-up of the server's name fails, it does not cancel a wait that timed out.
"""

import multiprocessing
import os
import select
import socket
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

VERSION = str(torch.__version__)
RELEASE = tuple(int(part) for part in VERSION.split(".")[:2])
TIMEOUT = timedelta(seconds=30)
# Longer than the 200 ms for which the kernel holds back an old client's corked write.
QUIET_SECONDS = 0.5


class Proxy:
    """Runs in a process of its own, because an old client holds the GIL while it connects."""

    def __init__(self, server_port):
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self.heard, report = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(target=relay, args=(listener, server_port, report))
        self.process.daemon = True
        self.process.start()

    def take(self):
        heard = {">": b"", "<": b""}
        while self.heard.poll(QUIET_SECONDS):
            direction, data = self.heard.recv()
            heard[direction] += data
        return [f"{direction} {data.hex()}" for direction, data in heard.items() if data]


def relay(listener, server_port, report):
    routes = {}
    while True:
        for source in select.select([listener, *routes], [], [])[0]:
            if source is listener:
                client = listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", server_port))
                routes.update({client: (server, ">"), server: (client, "<")})
            elif data := source.recv(65536):
                target, direction = routes[source]
                report.send((direction, data))
                target.sendall(data)
            else:
                del routes[source]


def raises(call):
    try:
        call()
    except RuntimeError:
        return
    raise AssertionError("the call did not raise")


def steps(store):
    yield "set", lambda: store.set("k", b"\x00\xffv")
    if hasattr(store, "list_keys"):
        yield "list_keys", store.list_keys
    yield "get", lambda: store.get("k")
    yield "set_empty", lambda: store.set("", "")
    yield "set_long", lambda: store.set("é" * 103, "x" * 1500)
    yield "add", lambda: store.add("n", 2**40 + 1)
    yield "add_negative", lambda: store.add("n", -(2**41))
    yield "wait", lambda: store.wait(["k", "n"])
    yield "num_keys", store.num_keys
    yield "delete", lambda: store.delete_key("n")
    yield "delete_missing", lambda: store.delete_key("n")
    if RELEASE >= (1, 9):
        yield "compare_set", lambda: store.compare_set("c", "", "one")
        yield "compare_set_refused", lambda: store.compare_set("c", "other", "two")
    if hasattr(store, "check"):
        yield "check", lambda: store.check(["k", "c"])
        yield "check_missing", lambda: store.check(["n"])
    if RELEASE >= (2, 1):
        yield "append", lambda: store.append("c", "+")
        yield "multi_set", lambda: store.multi_set(["x", "y"], ["1", ""])
        yield "multi_get", lambda: store.multi_get(["x", "y", "c"])
    if hasattr(store, "queue_push"):
        yield "queue_push", lambda: store.queue_push("q", "item")
        yield "queue_len", lambda: store.queue_len("q")
        yield "queue_pop", lambda: store.queue_pop("q")
        yield "queue_pop_empty", lambda: raises(lambda: store.queue_pop("q", False))
    if hasattr(store, "barrier"):
        yield "barrier", lambda: store.barrier("b", 1)
    yield "timeout", lambda: raises(lambda: store.wait(["never"], timedelta(milliseconds=100)))


def main():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    proxy = Proxy(port)
    _server = dist.TCPStore("127.0.0.1", port, 1, True, TIMEOUT)
    store = dist.TCPStore("127.0.0.1", proxy.port, 2, False, TIMEOUT)
    lines = [f"# PyTorch {VERSION}, by record_wire.py. > is the client, < is PyTorch's own server."]
    lines += [f"connect {os.getpid()}", *proxy.take()]
    for name, call in steps(store):
        call()
        lines += [name, *proxy.take()]
    fixture = Path(__file__).resolve().parent.parent / "resources" / "wire" / "{}.{}.txt".format(*RELEASE)
    fixture.write_text("\n".join(lines) + "\n")
    proxy.process.kill()
    os._exit(0)


main()
