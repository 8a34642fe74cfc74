"""Landlock, the part of Linux that lets a process give up access. See landlock(7)."""

import ctypes
import functools
import os
import stat
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_long

Rule = tuple[str, int]  # A resolved path, and the rights under it.

_CREATE_RULESET, _ADD_RULE = 444, 445  # The same numbers on every common architecture.
_ASK_VERSION = _PATH_BENEATH = 1

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICE = 1 << 6 | 1 << 11
_REFER, _TRUNCATE, _IOCTL, _UNIX_SOCKET = 1 << 13, 1 << 14, 1 << 15, 1 << 16
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL

LIST = _READ_DIR
READ = _EXECUTE | _READ_FILE | _READ_DIR
DEVICE = READ | _WRITE_FILE | _TRUNCATE | _IOCTL
# Processes of one call reach each other's UNIX sockets without a grant.
WRITE = (_UNIX_SOCKET - 1) & ~_MAKE_DEVICE

# The version that brought each control, and its bits.
_FILES = {1: _REFER - 1, 2: _REFER, 3: _TRUNCATE, 5: _IOCTL, 9: _UNIX_SOCKET}
_NETWORK = {4: 0b0011, 10: 0b1100}  # TCP, then UDP.
_SCOPES = {6: 0b11}  # Abstract UNIX sockets and signals.

# A process may have as few as 1,024 open files, and runs a few jobs at once.
_MOST_HELD = 150

_libc = ctypes.CDLL(None, use_errno=True)
_create_ruleset, _add_rule = _libc["syscall"], _libc["syscall"]
_create_ruleset.argtypes = (c_long, c_char_p, c_long, c_long)
_add_rule.argtypes = (c_long, c_long, c_long, c_char_p, c_long)


@functools.cache
def version() -> int:
    """The kernel's Landlock ABI, or 0 where it has none."""
    if sys.platform != "linux":
        return 0
    return max(int(_create_ruleset(_CREATE_RULESET, None, 0, _ASK_VERSION)), 0)


@contextmanager
def ruleset(rules: Iterable[Rule], network: bool) -> Iterator[int]:
    """A descriptor that allows what these rules grant, and nothing else.

    Stay in the block while the confined code runs. On 9p, which WSL2 uses for Windows' drives, a
    rule holds only while its path is open.
    """
    handled = _known(_FILES)
    attributes = struct.pack("=QQQ", handled, 0 if network else _known(_NETWORK), _known(_SCOPES))
    descriptor = _checked(_create_ruleset(_CREATE_RULESET, attributes, len(attributes), 0))
    held = [descriptor]
    try:
        for path, rights in rules:
            try:
                held.append(os.open(path, os.O_PATH | os.O_NOFOLLOW))
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                continue
            _allow(descriptor, held[-1], rights & handled)
            if len(held) > _MOST_HELD:
                os.close(held.pop())
        yield descriptor
    finally:
        for each in held:
            os.close(each)


def device_rights() -> int:
    """Those of `DEVICE` that this kernel knows."""
    return DEVICE & _known(_FILES)


def _allow(ruleset: int, target: int, rights: int) -> None:
    if not stat.S_ISDIR(os.fstat(target).st_mode):
        rights &= _FOR_FILES
    if rights:
        _checked(
            _add_rule(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, target), 0)
        )


def _known(controls: dict[int, int]) -> int:
    return sum(bits for since, bits in controls.items() if since <= version())


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result
