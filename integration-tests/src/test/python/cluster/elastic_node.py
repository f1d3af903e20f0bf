"""What elastic torchrun does with its store, without its workers."""

from datetime import timedelta

from torch.distributed.elastic.rendezvous import RendezvousParameters, c10d_rendezvous_backend, dynamic_rendezvous


def parameters(port, is_host, **conf):
    return RendezvousParameters("c10d", f"127.0.0.1:{port}", "job", 2, 3, is_host=is_host, last_call_timeout=1, **conf)


def state_reader(port, read_timeout):
    """It sends no heartbeat, which could take the store's connection before a read does."""
    backend, _ = c10d_rendezvous_backend.create_backend(parameters(port, True, read_timeout=read_timeout))
    return backend


def launcher(port, is_host, allowed_silence):
    params = parameters(port, is_host)
    backend, store = c10d_rendezvous_backend.create_backend(params)
    handler = dynamic_rendezvous.create_handler(store, backend, params)
    # Only recent releases take these from --rdzv-conf.
    vars(handler._settings).update(keep_alive_interval=timedelta(seconds=1), keep_alive_max_attempt=allowed_silence)
    return handler


def nodes(handler):
    """How many it takes to be in the job, and how many to be waiting for a place."""
    waiting = handler.num_nodes_waiting()
    return len(handler._state_holder.state.participants), waiting
