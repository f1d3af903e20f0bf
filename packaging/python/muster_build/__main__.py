"""Builds the archive, the wheel, the Helm chart's package and their checksums, for this machine's processor.

It needs Linux, Python, Maven and JDK 25. An older JDK, from 17, gives a Muster that starts more slowly.
"""

from __future__ import annotations

import argparse
import hashlib
import platform
import sys
import tarfile
from pathlib import Path

from muster_build import layout, wheel


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/dist", description=__doc__)
    parser.add_argument("--out", metavar="FOLDER", type=Path, default=layout.ROOT / "dist", help="default: dist")
    parser.add_argument("--jdk", metavar="FOLDER", help="default: a JDK 25 in JAVA_HOME, on PATH or in /usr/lib/jvm")
    options = parser.parse_args()
    out: Path = options.out
    out.mkdir(parents=True, exist_ok=True)
    with layout.build(options.jdk) as built:
        name = f"muster-{built.version}-linux-{platform.machine()}"
        files = [
            pack(built.prefix, name, out / f"{name}.tar.gz"),
            wheel.write(built, out),
            pack(layout.ROOT / "docker/helm/muster", "muster", out / f"muster-chart-{built.version}.tgz"),
        ]
    sums = "".join(f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files)
    (out / "SHA256SUMS").write_text(sums, encoding="utf-8")
    for file in files:
        print(f"{file.stat().st_size / 1e6:5.1f} MB  {file}")


def pack(folder: Path, top: str, file: Path) -> Path:
    with tarfile.open(file, "w:gz", compresslevel=6, dereference=True, format=tarfile.GNU_FORMAT) as archive:
        archive.add(folder, top, filter=without_builder)
    return file


def without_builder(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """Root's tar would restore the builder's ids and modes."""
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"scripts/dist: {error}")
