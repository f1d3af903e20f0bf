"""Each store notes its calls in CALLS. BEHAVIOURS may give a call something to do."""

CALLS = []
BEHAVIOURS = {}


def noted(name):
    def method(store, *args):
        CALLS.append(name)
        return BEHAVIOURS[name](*args) if name in BEHAVIOURS else None

    return method


class Store:
    set = noted("set")
    append = noted("append")
    multi_set = noted("multi_set")
    queue_push = noted("queue_push")
    get = noted("get")
    add = noted("add")
    wait = noted("wait")
    compare_set = noted("compare_set")
    num_keys = noted("num_keys")


class TCPStore(Store):
    def __init__(self, host_name, port, world_size=None, is_master=False, timeout=None, **options):
        self.built_as = (host_name, port, is_master)
        if "connect" in BEHAVIOURS:
            BEHAVIOURS["connect"]()

    @property
    def host(self):
        return self.built_as[0]

    @property
    def port(self):
        return self.built_as[1]


class PrefixStore(Store):
    def __init__(self, prefix, store):
        self.prefix = prefix


class FileStore(Store):
    pass


class HashStore(Store):
    pass


class ProcessGroup:
    pass
