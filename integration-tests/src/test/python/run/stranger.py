"""Holds a port, and answers nobody."""

import socket
import sys

with socket.create_server(("", int(sys.argv[1]))):
    print("listening", flush=True)
    sys.stdin.read()
