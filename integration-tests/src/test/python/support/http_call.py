"""Makes one HTTP request from inside a network namespace. Prints the status, then the body."""

import http.client
import sys

host, port, method, path, body, *headers = sys.argv[1:]
connection = http.client.HTTPConnection(host, int(port), timeout=60)
connection.request(method, path, body.encode() or None, dict(zip(headers[::2], headers[1::2])))
response = connection.getresponse()
sys.stdout.buffer.write(b"%d\n" % response.status + response.read())
