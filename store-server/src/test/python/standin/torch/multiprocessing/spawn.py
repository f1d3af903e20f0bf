import multiprocessing


def _wrap(function, index, args):
    function(index, *args)


def start_processes(fn, args=(), nprocs=1, start_method="spawn"):
    context = multiprocessing.get_context(start_method)
    children = [context.Process(target=_wrap, args=(fn, index, args)) for index in range(nprocs)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    return [child.exitcode for child in children]
