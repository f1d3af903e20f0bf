import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from fake_agent import PATIENCE_SECONDS, FakeAgent

HOOK = Path(__file__).parents[2] / "main" / "python"
STANDIN = Path(__file__).parent / "standin"
sys.path.insert(0, str(HOOK))
IMPORTS = "import os, sys, time\nfrom datetime import timedelta\nimport torch\nimport torch.distributed as dist\n"


class Programs:
    """Runs Python with the hook, as `muster run` would."""

    def __init__(self, agent, folder, bytecode):
        self.hook = HOOK
        self.variables = {}
        self._agent, self._folder, self._bytecode = agent, folder, bytecode
        self._started = []

    def start(self, code, torch="2.14.0", before="", **variables):
        """`before` runs before PyTorch is imported."""
        script = self._folder / f"program{len(self._started)}.py"
        script.write_text(f"{textwrap.dedent(before)}\n{IMPORTS}{textwrap.dedent(code)}")
        environment = {
            "MUSTER_AGENT": self._agent.name,
            "PYTHONPATH": os.pathsep.join(map(str, (self.hook, STANDIN))),
            "PYTHONPYCACHEPREFIX": str(self._bytecode),
            "PYTHONUNBUFFERED": "1",
            "STANDIN_VERSION": torch,
            **self.variables,
            **variables,
        }
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self._started.append(subprocess.Popen([sys.executable, script], env=environment, text=True, **pipes))
        return self._started[-1]

    def finish(self, process, status=0):
        """Returns its lines. A success must leave standard error empty."""
        output, errors = process.communicate(timeout=PATIENCE_SECONDS)
        assert process.returncode == status, errors
        assert status != 0 or errors == ""
        self._agent.drain()
        return output.splitlines()

    def run(self, code, status=0, **options):
        return self.finish(self.start(code, **options), status)

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()


@pytest.fixture(scope="session")
def bytecode(tmp_path_factory):
    return tmp_path_factory.mktemp("bytecode")


@pytest.fixture
def agent():
    fake = FakeAgent()
    yield fake
    fake.close()


@pytest.fixture
def programs(agent, tmp_path, bytecode):
    started = Programs(agent, tmp_path, bytecode)
    yield started
    started.close()
