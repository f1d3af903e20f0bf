"""What programs do with ports, beside PyTorch."""

import itertools
import socket
import time


def binds(port):
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("", port))
        except OSError:
            return False
    return True


def first_free(port):
    return next(filter(binds, itertools.count(port)))


def await_open(port, host="127.0.0.1", pause=0.01):
    while True:
        with socket.socket() as probe:
            if probe.connect_ex((host, port)) == 0:
                return
        time.sleep(pause)


def answer_to(request, port):
    """The start of the answer, which is empty if the other side hangs up."""
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(request.encode())
        try:
            return connection.recv(65536).decode(errors="replace")
        except ConnectionResetError:
            return ""
