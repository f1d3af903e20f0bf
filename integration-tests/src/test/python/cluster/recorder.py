"""A store connection that writes down each call before it is made and again when it is known to be complete."""

import json
import os
import time


class Recorder:
    """Nothing is buffered, so the history outlives a client that breaks."""

    def __init__(self, name, store):
        self.store = store
        self.file = os.open(f"{name}.history", os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        self.calls = 0
        self.unconfirmed = []

    def call(self, method, key, *arguments):
        number = self.calls
        self.calls += 1
        self.write(number, method=method, key=key, arguments=[str(one) for one in arguments])
        answer = getattr(self.store, method)(key, *arguments)
        if method == "set":
            # It has no reply. Only this connection's next reply shows that it was applied.
            self.unconfirmed.append(number)
            return None
        answer = answer.decode(errors="replace") if isinstance(answer, bytes) else str(answer)
        while self.unconfirmed:
            self.write(self.unconfirmed.pop(0), answer="")
        self.write(number, answer=answer)
        return answer

    def write(self, number, **fields):
        os.write(self.file, (json.dumps({"call": number, "at": time.monotonic_ns(), **fields}) + "\n").encode())
