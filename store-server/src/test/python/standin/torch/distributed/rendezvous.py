import os
from urllib.parse import parse_qsl, urlparse

from torch._C._distributed_c10d import PrefixStore, TCPStore


def meet(url, timeout):
    address = urlparse(url)
    query = dict(parse_qsl(address.query))
    store = TCPStore(address.hostname, address.port, int(query["world_size"]), query["rank"] == "0", timeout)
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT")
    yield PrefixStore(f"/worker/attempt_{attempt}", store) if attempt else store


_rendezvous_handlers = {"env": meet, "tcp": meet}
