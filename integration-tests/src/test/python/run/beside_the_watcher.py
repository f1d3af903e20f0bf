"""What a rank does while its watcher samples a thousand times a second. A console imports all of it."""

import gc
import sys
import threading
import time

import torch.distributed as dist


def hurry_the_watcher():
    """Returns a list that grows with each sample."""
    hook, samples = sys.modules["_muster_hook"], []
    read = hook.probes.counts.read

    def count(*most):
        samples.append(None)
        return read(*most)

    hook.probes.counts.read = count
    hook.process.PROCESS._watcher._period_seconds = 0.001
    return samples


def read_in_a_loop():
    """Returns how many samples were taken inside a call. Only a few of those would crash the process."""
    store, samples, inside = dist.distributed_c10d._get_default_store(), hurry_the_watcher(), []

    class Witness(dist.Store):
        """PyTorch calls this from within the get of a PrefixStore."""

        def get(self, key):
            before = len(samples)
            time.sleep(0.002)
            inside.extend(samples[before:])
            return b"value"

    witness = Witness()
    witnessed = dist.PrefixStore("prefix", witness)
    store.set("key", "value")
    while len(samples) < 100:
        for _ in range(10):
            assert store.compare_set("key", "value", "value") == store.get("key") == b"value"
        assert witnessed.get("key") == b"value"
    return len(inside)


def switch_the_collector():
    """Returns how often it was found in the other state."""
    samples, wrong = hurry_the_watcher(), 0
    sys.setswitchinterval(1e-6)
    while len(samples) < 200:
        for switch, is_on in ((gc.disable, False), (gc.enable, True)):
            switch()
            wrong += any(gc.isenabled() != is_on for _ in range(50))
    return wrong


def least_room_before_a_collection():
    """Of all times that the frames are read, in objects. The reading makes about one for each thread."""
    frames, rooms, kept = sys.modules["_muster_hook.probes.frames"], [], []
    this_thread = threading.get_ident()

    def note_room(event, arguments):
        if event == "sys._current_frames" and threading.get_ident() == this_thread:
            rooms.append(gc.get_threshold()[0] - gc.get_count()[0])

    sys.addaudithook(note_room)
    for _ in range(3 * gc.get_threshold()[0]):
        kept.append(set())
        assert this_thread in frames.of_all_threads()
    return min(rooms)
