"""What a generated program is written in. Its processes share a working folder, and keep step through files there."""

from .background import signal_command, start_daemon, start_upload, use_daemon
from .events import announce, record, take_turn, wait, wait_until_gone
from .launchers import give_each_attempt_a_store, join, main, spawn, spawn_all, told_by_torchrun, torchrun
from .ports import PORTS, can_listen, port_tried_by, scan_for_free_port, wait_until_hosting, wait_until_open
from .rank import Rank
from .stores import engine, host_settings, monitor

__all__ = [
    "PORTS",
    "Rank",
    "announce",
    "can_listen",
    "engine",
    "give_each_attempt_a_store",
    "host_settings",
    "join",
    "main",
    "monitor",
    "port_tried_by",
    "record",
    "scan_for_free_port",
    "signal_command",
    "spawn",
    "spawn_all",
    "start_daemon",
    "start_upload",
    "take_turn",
    "told_by_torchrun",
    "torchrun",
    "use_daemon",
    "wait",
    "wait_until_gone",
    "wait_until_hosting",
    "wait_until_open",
]
