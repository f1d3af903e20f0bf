"""The hooks by which pip builds a wheel from a clone (PEP 517). ``--config-settings jdk=FOLDER`` chooses the JDK."""

from __future__ import annotations

from pathlib import Path

from muster_build import layout, wheel


class UnsupportedOperation(Exception):
    pass


def build_wheel(
    wheel_directory: str, config_settings: dict[str, str] | None = None, metadata_directory: str | None = None
) -> str:
    with layout.build((config_settings or {}).get("jdk")) as built:
        return wheel.write(built, Path(wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: dict[str, str] | None = None) -> str:
    raise UnsupportedOperation("Muster's source is its git repository. Ask for a wheel alone.")
