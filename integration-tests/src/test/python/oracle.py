"""Makes the same seeded random calls on two servers, through real clients, and fails at the first difference.

Usage: oracle.py EXPECTED_PORT ACTUAL_PORT SEED STEPS

Both servers must be new. Calls that would meet a bug of PyTorch's own server are left out, each with a comment.
"""

import collections
import random
import sys
import threading
import time
from datetime import timedelta

import torch
import torch.distributed as dist

RELEASE = tuple(int(part) for part in torch.__version__.split(".")[:2])
CLIENTS = 4
LONG = timedelta(seconds=60)
SHORT = timedelta(milliseconds=5)
LARGEST = 2**63 - 1
# With the client's leading slash, the longest is the longest that PyTorch's server takes.
KEYS = ["a", "b", "c", "d", "e", "f", "", "/", "a/b", "init/", "sp ace", "ключ", "nul\0byte", "k" * 1430, "k" * 8191]
QUEUES = ["q1", "q2", "q3"]
NUMBERS = ["0", "12", "-3", "12abc", "12 ", " \t12", "\n\v\f\r7", "+5", "007", "1.9", "0x10", "-0", "1e3", "5\0"]
NUMBERS += [str(LARGEST), str(-LARGEST - 1), "0" * 40 + "1"]
NOT_NUMBERS = ["abc", "", " ", "- 1", "+", "+-1", "\x001", str(LARGEST + 1), str(-LARGEST - 2), "9" * 40]
AMOUNTS = [0, 1, 1, 1, -1, 7, 256, 2**32, LARGEST, -LARGEST - 1]
CLOSED = "connection closed"


def outcome(call):
    try:
        return call()
    except RuntimeError as error:
        text = str(error).splitlines()[0]
        # FIN and RST read differently, and which one arrives depends on timing.
        if any(sign in text for sign in ("reset by peer", "got 0 bytes", "Broken pipe")):
            return CLOSED
        # 2.5 reads stray memory while it words an error, if its look-up of the server's name fails.
        if text.startswith("failed to format addr"):
            return CLOSED
        return f"{type(error).__name__}: {text}"


def brief(value):
    text = repr(value)
    return text if len(text) < 200 else f"{text[:120]}... ({len(text)} characters)"


class Blocked(threading.Thread):
    """A call that the server does not answer yet."""

    def __init__(self, call):
        super().__init__(daemon=True)
        self.call = call
        self.start()
        asleep = 0
        while asleep < 3 and self.is_alive():
            time.sleep(0.0005)
            try:
                with open(f"/proc/self/task/{self.native_id}/stat") as stat:
                    asleep = asleep + 1 if stat.read().rpartition(")")[2].split()[0] == "S" else 0
            except OSError:
                break

    def run(self):
        self.result = outcome(self.call)

    def finish(self):
        self.join()
        return self.result


class Oracle:
    def __init__(self, ports, seed):
        self.ports = ports
        self.random = random.Random(seed)
        self.history = collections.deque(maxlen=25)
        self.calls = collections.Counter()
        self.unconfirmed = None
        self.clients = [self.connect() for _ in range(CLIENTS)]
        # Only steers the choice of calls: no result is compared with it.
        self.present = set()
        self.serial = 0
        self.call(0, "set", "anchor", "")

    def connect(self):
        return [dist.TCPStore("127.0.0.1", port, 2, False, LONG) for port in self.ports]

    def compare(self, what, expected, actual):
        self.history.append(f"{what} -> {brief(expected)}")
        if expected != actual:
            print("\n".join(self.history))
            sys.exit(f"DIFFERENT: {what}\n  expected {brief(expected)}\n  actual   {brief(actual)}")

    def settle(self, client):
        """A write has no reply, so another client could overtake it. Its own client's calls follow it at once."""
        writer, self.unconfirmed = self.unconfirmed, None
        if writer not in (None, client):
            self.call(writer, "num_keys")

    def call(self, client, method, *args):
        self.settle(client)
        self.calls[method] += 1
        results = [outcome(lambda store=store: getattr(store, method)(*args)) for store in self.clients[client]]
        if method == "list_keys":
            results = [sorted(keys) for keys in results]
        self.compare(f"client {client}: {method}{brief(args)}", *results)
        if results[0] == CLOSED:
            self.calls["closed"] += 1
            self.clients[client] = self.connect()
        elif method in ("set", "append", "multi_set", "queue_push"):
            self.unconfirmed = client
        return results[0]

    def block(self, client, method, *args):
        self.settle(None)
        self.calls["blocked " + method] += 1
        self.history.append(f"client {client}: {method}{brief(args)} starts")
        return [Blocked(lambda store=store: getattr(store, method)(*args)) for store in self.clients[client]]

    def still_blocked(self, other, blocked):
        # Two round trips: the server has then read all that was sent before them.
        self.call(other, "num_keys")
        self.call(other, "num_keys")
        self.compare("still blocked", *(call.is_alive() for call in blocked))

    def woken(self, blocked):
        self.compare("the blocked call", *(call.finish() for call in blocked))

    def key(self):
        return self.random.choice(KEYS)

    def new_key(self):
        self.serial += 1
        return f"new{self.serial}"

    def present_keys(self):
        return self.random.choices([*sorted(self.present), "anchor"], k=self.random.choice([0, 1, 1, 2, 5, 20]))

    def value(self):
        kind = self.random.random()
        if kind < 0.7:
            return self.random.choice(NUMBERS if kind < 0.55 else NOT_NUMBERS).encode()
        return self.random.randbytes(self.random.choice([1, 8, 206, 1439, 1440, 5000, 70_000]))

    def write(self, client, key):
        """Creates the key in any of the ways that wake a waiter."""
        ways = [("set", key, self.value()), ("add", key, 3)]
        if RELEASE >= (2, 1):
            ways += [("append", key, self.value()), ("multi_set", [key], [self.value()])]
        # PyTorch's older server, the default before 2.4, never wakes a waiter for this.
        if RELEASE >= (2, 4):
            ways.append(("compare_set", key, "", self.value()))
        self.call(client, *self.random.choice(ways))


ACTIONS = []


def action(weight, since=(1, 8), method=None):
    def register(function):
        if since <= RELEASE and (method is None or hasattr(dist.TCPStore, method)):
            ACTIONS.extend([function] * weight)
        return function

    return register


@action(14)
def set_key(o, me, *_):
    key = o.key()
    o.call(me, "set", key, o.value())
    o.present.add(key)


@action(14)
def get(o, me, *_):
    o.call(me, "get", o.random.choice([*sorted(o.present), "anchor"]))


@action(12)
def add(o, me, *_):
    key = o.key()
    o.call(me, "add", key, o.random.choice(AMOUNTS))
    o.present.add(key)


@action(4)
def add_to_edge_value(o, me, *_):
    o.call(me, "set", "edge", o.random.choice(NUMBERS + NOT_NUMBERS))
    o.call(me, "add", "edge", o.random.choice(AMOUNTS))
    o.call(me, "get", "edge")


# The kernel holds back each DELETE_KEY of 1.8 for 200 ms.
@action(6 if RELEASE > (1, 8) else 1)
def delete(o, me, *_):
    key = o.key()
    o.call(me, "delete_key", key)
    o.present.discard(key)


@action(10, since=(1, 9))
def compare_set(o, me, *_):
    key = o.key()
    current = o.call(me, "get", key) if key in o.present else b""
    expected = o.random.choice([current, b"", o.value()])
    desired = o.value()
    if RELEASE < (2, 1) and sys.version_info >= (3, 10):
        # These clients build the result without the GIL, which crashes this Python if it is shorter than two bytes.
        o.call(me, "set", key, current + b"..")
        o.present.add(key)
        expected, desired = expected + b"..", desired + b".."
    o.call(me, "compare_set", key, expected, desired)
    if not expected:
        o.present.add(key)


@action(3)
def count(o, me, *_):
    o.call(me, "num_keys")


@action(4)
def wait(o, me, *_):
    o.call(me, "wait", o.present_keys(), LONG)


@action(5, method="check")
def check(o, me, *_):
    o.call(me, "check", o.present_keys() + o.random.choices(KEYS + QUEUES, k=o.random.randrange(2)))


@action(6, since=(2, 1))
def append(o, me, *_):
    key = o.key()
    o.call(me, "append", key, o.value())
    o.present.add(key)


@action(4, since=(2, 1))
def multi_set(o, me, *_):
    keys = o.random.choices(KEYS, k=o.random.choice([0, 1, 3, 20]))
    o.call(me, "multi_set", keys, [o.value() for _ in keys])
    o.present.update(keys)


@action(4, since=(2, 1))
def multi_get(o, me, *_):
    o.call(me, "multi_get", o.present_keys())


@action(2, method="list_keys")
def list_keys(o, me, *_):
    o.call(me, "list_keys")


@action(1, method="clone")
def clone(o, me, *_):
    o.settle(None)
    o.calls["clone"] += 1
    o.clients[me] = [store.clone() for store in o.clients[me]]


@action(2)
def time_out(o, me, other, *_):
    key = o.new_key()
    o.calls["timeout"] += 1
    o.call(me, "wait", [key], SHORT)
    if RELEASE >= (2, 1) and RELEASE != (2, 5):
        o.write(other, key)
        o.call(me, "add", "after timeout", 1)
    else:
        # The wait is not cancelled, so the key stays unset, or PyTorch's server would send a stale byte.
        # Before 2.1 the client also keeps the short timeout for every reply, until its next wait.
        o.call(me, "wait", ["anchor"], LONG)


@action(2)
def blocked_get(o, me, other, third, *_):
    key = o.new_key()
    # Old clients build a get's result without the GIL, which beside another thread corrupts Python's heap.
    call = ("get", key) if RELEASE >= (1, 13) else ("wait", [key], LONG)
    readers = [o.block(client, *call) for client in (me, third)]
    o.still_blocked(other, readers[0])
    o.write(other, key)
    for reader in readers:
        o.woken(reader)
    o.call(me, "get", key)


@action(2)
def blocked_wait(o, me, other, *_):
    first, second = o.new_key(), o.new_key()
    keys = [first, second]
    # 1.8's server never ends a wait that names a key that is already there, beside one that is not.
    if RELEASE >= (1, 9):
        keys += [second] * o.random.randrange(2) + o.present_keys()
    o.random.shuffle(keys)
    waiter = o.block(me, "wait", keys, LONG)
    o.still_blocked(other, waiter)
    o.write(other, first)
    if o.random.random() < 0.3:
        o.call(other, "delete_key", first)
    o.still_blocked(other, waiter)
    o.write(other, second)
    o.woken(waiter)


@action(12, method="queue_push")
def use_queue(o, me, *_):
    queue = o.random.choice(QUEUES)
    calls = [("queue_push", queue, o.value()), ("queue_pop", queue, False)] * 2
    o.call(me, *o.random.choice([*calls, ("queue_len", queue), ("delete_key", queue)]))


@action(1, method="queue_push")
def queue_is_not_a_key(o, me, *_):
    queue = o.new_key()
    o.call(me, "queue_push", queue, o.value())
    for method, *args in [("get", queue), ("multi_get", [queue, "anchor"]), ("set", queue, "v"), ("get", queue)]:
        o.call(me, method, *args)
    o.call(me, "queue_pop", queue, True)


@action(2, method="queue_push")
def blocked_pops(o, other, *poppers):
    queue = o.new_key()
    waiting = []
    for popper in poppers:
        waiting.append(o.block(popper, "queue_pop", queue, True))
        o.still_blocked(other, waiting[-1])
    for oldest in waiting:
        o.still_blocked(other, oldest)
        o.call(other, "queue_push", queue, o.value())
        o.woken(oldest)
    # Nothing more is pushed here: PyTorch's server would falsely wake a former popper that waits for a key.


@action(3, method="barrier")
def barrier_that_passes(o, me, *_):
    o.call(me, "set", "edge", o.random.choice(["0", "4", "12abc", *NOT_NUMBERS]))
    o.call(me, "barrier", "edge", o.random.choice([-1, 0, 1]), LONG)
    o.call(me, "get", "edge")


@action(2, method="barrier")
def blocked_barrier(o, last, *early):
    key = o.new_key()
    size = CLIENTS
    if o.random.random() < 0.5:
        # An arrival that timed out stays counted.
        size += 1
        o.call(last, "barrier", key, size, SHORT)
    waiting = [o.block(client, "barrier", key, size, LONG) for client in early]
    # No ADD on the key meanwhile: PyTorch's server would release the barrier early.
    for blocked in waiting:
        o.still_blocked(last, blocked)
    o.call(last, "get", key)
    o.call(last, "barrier", key, size, LONG)
    for blocked in waiting:
        o.woken(blocked)
    o.call(last, "barrier", key, size, LONG)


def main():
    expected_port, actual_port, seed, steps = map(int, sys.argv[1:])
    oracle = Oracle([expected_port, actual_port], seed)
    deck = []
    for _ in range(steps):
        deck = deck or oracle.random.sample(ACTIONS, len(ACTIONS))
        deck.pop()(oracle, *oracle.random.sample(range(CLIENTS), CLIENTS))
    oracle.call(0, "set", "largest", oracle.random.randbytes(8 << 20))
    for key in ["largest", *sorted(oracle.present)]:
        oracle.call(1, "get", key)
    print(f"SAME after {sum(oracle.calls.values())} calls:", ", ".join(sorted(oracle.calls)) + ",")


main()
