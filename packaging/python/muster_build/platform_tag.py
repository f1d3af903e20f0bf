"""Says on which Linux a layout runs, from what its binaries link to."""

from __future__ import annotations

import os
import platform
import re
import subprocess
from pathlib import Path

from muster_build.layout import Layout

GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|util|resolv)\.so\.\d+|ld-linux.*")
# No older glibc has a tag for both processors.
OLDEST_GLIBC_MINOR = 17


def of(layout: Layout) -> str:
    """A manylinux tag only if glibc is all that it needs. A distribution's own JDK often needs zlib and more."""
    binaries = {file: content for file in layout.files() if (content := file.read_bytes()).startswith(b"\x7fELF")}
    own = {file.name for file in binaries}
    needed = {library for file in binaries for library in libraries_of(file)} - own
    if "libc.so.6" not in needed or not all(GLIBC.fullmatch(library) for library in needed):
        return f"linux_{platform.machine()}"
    minors = [int(minor) for content in binaries.values() for minor in re.findall(rb"\0GLIBC_2\.(\d+)", content)]
    return f"manylinux_2_{max(OLDEST_GLIBC_MINOR, *minors)}_{platform.machine()}"


def libraries_of(binary: Path) -> list[str]:
    # Without what this shell preloads.
    listed = subprocess.run(["ldd", str(binary)], capture_output=True, text=True, env={"PATH": os.environ["PATH"]})
    return re.findall(r"^\s*(\S+) =>", listed.stdout, re.MULTILINE)
