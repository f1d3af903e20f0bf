import types
from datetime import timedelta

from torch._C._distributed_c10d import ProcessGroup

from .rendezvous import _rendezvous_handlers

GroupMember = group = types.SimpleNamespace(WORLD=None)
_pg_map, _pg_names, _pg_group_ranks, _place = {}, {}, {}, {}


def init_process_group(backend="gloo", init_method="tcp://node0:29500", rank=0, world_size=2, store=None, seconds=3):
    if store is None:
        url = f"{init_method}?rank={rank}&world_size={world_size}"
        store = next(_rendezvous_handlers["tcp"](url, timedelta(seconds=seconds)))
    _update_default_pg(ProcessGroup())
    _pg_map[group.WORLD] = (backend, store)
    _place.update(rank=rank, size=world_size)
    return store


def destroy_process_group(group=None):
    _update_default_pg(None)
    _pg_map.clear()


def _update_default_pg(pg):
    group.WORLD = pg


def is_initialized():
    return group.WORLD is not None


def get_rank():
    return _place["rank"]


def get_world_size():
    return _place["size"]


def barrier(until):
    until()
