"""Chooses a JDK, and has layout.sh fill a folder with it."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
WANTED_JAVA = 25
OLDEST_JAVA = 17


@dataclass(frozen=True)
class Layout:
    prefix: Path
    version: str

    def files(self) -> list[Path]:
        return sorted(path for path in self.prefix.rglob("*") if path.is_file())


@contextmanager
def build(given_jdk: str | None) -> Iterator[Layout]:
    """The folder is removed afterwards. A failure exits, with its cause."""
    if platform.system() != "Linux":
        sys.exit("Muster is packaged on Linux, for Linux.")
    jdk = choose_jdk(given_jdk)
    print(f"Bundling Java {java_of(jdk)} from {jdk}", file=sys.stderr)
    if java_of(jdk) < WANTED_JAVA:
        print(f"With JDK {WANTED_JAVA}, Muster would start faster.", file=sys.stderr)
    environment = dict(os.environ)
    if java_of(usual_jdk()) < OLDEST_JAVA:
        environment["JAVA_HOME"] = str(jdk)
    with tempfile.TemporaryDirectory(prefix="muster-dist-") as folder:
        command = ["sh", str(ROOT / "packaging/layout.sh"), str(jdk), folder]
        made = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        if made.returncode != 0:
            sys.exit("Muster could not be packaged: see above.")
        yield Layout(Path(folder), made.stdout.strip())


def choose_jdk(given: str | None) -> Path:
    if given is not None:
        if java_of(Path(given)) < OLDEST_JAVA:
            sys.exit(f"{given} is not a JDK of version {OLDEST_JAVA} or later, with bin/jlink.")
        return Path(given).resolve()
    candidates = [usual_jdk(), *sorted(Path("/usr/lib/jvm").glob("*"))]
    best = max(candidates, key=lambda jdk: (java_of(jdk) == WANTED_JAVA, java_of(jdk)))
    if java_of(best) < OLDEST_JAVA:
        sys.exit(f"Building Muster needs JDK {WANTED_JAVA}, or at least {OLDEST_JAVA}, and Maven. Set JAVA_HOME.")
    return best.resolve()


def usual_jdk() -> Path:
    """The one that Maven would take."""
    return Path(os.environ.get("JAVA_HOME") or Path(shutil.which("java") or "/bin/java").resolve().parent.parent)


def java_of(jdk: Path) -> int:
    """The major version, or 0 if this is no JDK."""
    if not (jdk / "bin/jlink").is_file() or not (jdk / "release").is_file():
        return 0
    version = re.search(r'^JAVA_VERSION="(\d+)', (jdk / "release").read_text(encoding="utf-8"), re.MULTILINE)
    return int(version[1]) if version else 0
