"""Leases a port from Muster and prints the lines to export, for images that have Python but no curl.

Usage: lines=$(MUSTER_TOKEN=... python lease.py HOST:ADMIN_PORT NAME) && eval "$lines"
"""

import http.client
import os
import socket
import sys
import urllib.parse


def main() -> None:
    if len(sys.argv) != 3 or "MUSTER_TOKEN" not in os.environ:
        sys.exit(__doc__)
    server, name = sys.argv[1:]
    try:
        admin = http.client.HTTPConnection(server, timeout=30)
        admin.connect()
        # Asking by address makes MASTER_ADDR this one server, even when its name moves on to a successor.
        address = admin.sock.getpeername()[0]
        headers = {
            "Host": f"[{address}]" if admin.sock.family == socket.AF_INET6 else address,
            "Authorization": f"Bearer {os.environ['MUSTER_TOKEN'].strip()}",
        }
        admin.request("PUT", f"/api/v1/stores/{urllib.parse.quote(name, safe='')}?format=shell", headers=headers)
        answer = admin.getresponse()
    except (OSError, http.client.HTTPException) as error:
        sys.exit(f"Cannot lease a port from {server}: {error}")
    # A refusal is shell text too: it prints its cause and fails.
    print(answer.read().decode(), end="")


if __name__ == "__main__":
    main()
