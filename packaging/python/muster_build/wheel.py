"""Packs a layout as a wheel. Pip puts it below the environment's prefix, so the command starts no Python."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import stat
import zipfile
from collections.abc import Iterator
from pathlib import Path

from muster_build import platform_tag
from muster_build.layout import ROOT, Layout

METADATA = """\
Metadata-Version: 2.1
Name: muster
Version: {version}
Summary: A rendezvous store for unmodified PyTorch jobs
License: Apache-2.0; see THIRD-PARTY.md for the Java runtime and libraries that it bundles
Requires-Python: >=3.8
Description-Content-Type: text/plain

Put `muster run --` before your training command. It brings its own Java. See `muster --help`.
"""


def write(layout: Layout, folder: Path) -> Path:
    name = f"muster-{layout.version}"
    tag = platform_tag.of(layout)
    # Pip before 20.3, as on some clusters, knows glibc 2.17 only by its older name.
    platforms = [tag, tag.replace("_2_17_", "2014_")] if "_2_17_" in tag else [tag]
    wheel = folder / f"{name}-py3-none-{'.'.join(sorted(platforms))}.whl"
    tags = "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with zipfile.ZipFile(wheel, "w") as archive:

        def add(path: str, content: bytes, mode: int = 0o644) -> None:
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            rows.writerow([path, f"sha256={digest}", len(content)])

        for path, file in contents(layout, name):
            add(path, file.read_bytes(), 0o755 if file.stat().st_mode & stat.S_IXUSR else 0o644)
        add(f"{name}.dist-info/METADATA", METADATA.format(version=layout.version).encode())
        add(
            f"{name}.dist-info/WHEEL", f"Wheel-Version: 1.0\nGenerator: muster\nRoot-Is-Purelib: false\n{tags}".encode()
        )
        rows.writerow([f"{name}.dist-info/RECORD", "", ""])
        add(f"{name}.dist-info/RECORD", record.getvalue().encode())
    return wheel


def contents(layout: Layout, name: str) -> Iterator[tuple[str, Path]]:
    for file in sorted(ROOT.glob("packaging/python/muster/*.py")):
        yield f"muster/{file.name}", file
    for file in layout.files():
        path = file.relative_to(layout.prefix)
        yield (f"{name}.data/scripts/{path.name}" if path.parts[0] == "bin" else f"{name}.data/data/{path}"), file
    for notice in ("LICENSE", "THIRD-PARTY.md"):
        yield f"{name}.dist-info/{notice}", layout.prefix / "share/doc/muster" / notice
