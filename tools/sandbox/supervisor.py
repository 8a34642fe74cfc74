"""A small program that starts one job at a time, and ends every process that the job leaves.

Its standard input is a socket to the harness. It answers a request with the job's process id, and
later with its exit code, once nothing of the job is left. When the socket closes, however the
harness died, it ends the job and itself. It stays small, so that it forks quickly.
"""

import contextlib
import ctypes
import marshal
import os
import resource
import select
import signal
import socket
import struct
import sys
import time
from pathlib import Path

NUMBER = struct.Struct("=i")
STOP = 0  # Sent in place of a request's length.
CONFINES = "--confines"  # The argument of a supervisor whose jobs are all confined.

_LINUX = sys.platform == "linux"
_PARENT_DEATH_SIGNAL, _SUBREAPER, _NO_NEW_PRIVILEGES = 1, 36, 38
_LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT_SELF, _PATH_BENEATH = 445, 446, 1
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_RECURSIVE, _RECEIVE_ONLY = 0x4000, 0x80000  # MS_REC and MS_SLAVE.
_TERMINALS = Path("/dev/pts")
_CAPABILITIES_V3, _OVERRIDE_PERMISSIONS = 0x20080522, 1 << 1
_LONGEST_TEMP = 64  # A socket's path has about 104 bytes, and multiprocessing adds 32.

_libc = ctypes.CDLL(None, use_errno=True)


def main() -> None:
    if _LINUX:
        _prctl(_SUBREAPER, 1)  # Orphans come to us, whatever session they have moved to.
    if CONFINES in sys.argv and _can_mount_terminals():
        _mount_terminals()  # Once, since it takes longer than a short job does.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    short_temp = Path(f"/tmp/socratic-{os.urandom(6).hex()}")
    try:
        with contextlib.suppress(ConnectionError):
            _serve(socket.socket(fileno=0), signals, short_temp)
    finally:
        with contextlib.suppress(OSError):
            short_temp.unlink()


def _serve(harness: socket.socket, signals: int, short_temp: Path) -> None:
    """Fork each job ahead of its request, while the harness is busy with other things."""
    while True:
        begun, begin = os.pipe()
        if (job := os.fork()) == 0:
            _become_job(harness, begin, short_temp)
        try:
            os.close(begin)
            if not os.read(begun, 1):  # The harness has gone.
                return
            os.close(begun)
            code = _wait(job, harness, signals)
        finally:
            _end_all(job)
        harness.sendall(NUMBER.pack(code))


def _become_job(harness: socket.socket, begin: int, short_temp: Path) -> None:
    """Wait for a request, and turn this fork into its job."""
    try:
        os.setsid()
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
        if _LINUX:
            _prctl(_PARENT_DEATH_SIGNAL, signal.SIGKILL)
            with contextlib.suppress(OSError):
                os.write(os.open("/proc/self/oom_score_adj", os.O_WRONLY), b"1000")
        request, given = _next_request(harness)
        command, variables, folder, device_rights = marshal.loads(request)
        harness.sendall(NUMBER.pack(os.getpid()))
        os.write(begin, b"!")
        variables["TMPDIR"] = _shorten(variables["TMPDIR"], short_temp)
        for number, descriptor in enumerate(given[:3]):
            os.dup2(descriptor, number)
        os.chdir(folder)
        for ruleset in given[3:]:
            _grant_terminals(ruleset, device_rights)
            _confine(ruleset)
        for descriptor in given:
            os.close(descriptor)
        os.execve(command[0], command, variables)
    except (OSError, ValueError) as error:
        os.write(2, f"The command could not start: {error}\n".encode(errors="replace"))
    finally:
        os._exit(126)


def _next_request(harness: socket.socket) -> tuple[bytes, list[int]]:
    """A request, with the job's three streams and perhaps a ruleset."""
    length = STOP
    while length == STOP:  # The last job had just ended by itself.
        header, descriptors, _, _ = socket.recv_fds(harness, NUMBER.size, 4)
        if not header:
            raise EOFError
        length = NUMBER.unpack(header)[0]
    request = b""
    while len(request) < length and (part := harness.recv(length - len(request))):
        request += part
    return request, descriptors


def _shorten(temp: str, link: Path) -> str:
    if len(os.fsencode(temp)) > _LONGEST_TEMP:
        with contextlib.suppress(OSError):
            if not (link.is_symlink() and str(link.readlink()) == temp):
                link.unlink(missing_ok=True)
                link.symlink_to(temp)
            return str(link)
    return temp


def _grant_terminals(ruleset: int, rights: int) -> None:
    """Let the job open new pseudo-terminals, and none in which the user types.

    Landlock grants all of /dev/pts or nothing, so each supervisor has its own. Where the system
    forbids that, the job gets the shared one only if no terminal there is open to it.
    """
    terminals = _TERMINALS.glob("[0-9]*")
    if _TERMINALS.is_dir() and not any(os.access(each, os.R_OK) for each in terminals):
        rule = struct.pack("=Qi", rights, os.open(_TERMINALS, os.O_PATH))
        numbers = map(ctypes.c_long, (_LANDLOCK_ADD_RULE, ruleset, _PATH_BENEATH))
        _check(_libc.syscall(*numbers, rule, ctypes.c_long(0)))


def _mount_terminals() -> None:
    """Give this process and its children a /dev/pts of their own."""
    user, group = os.geteuid(), os.getegid()
    # Only root may mount outside a user namespace. In one, root could not read others' files.
    _check(_libc.unshare(_NEW_MOUNTS | (_NEW_USERS if user else 0)))
    if user:
        Path("/proc/self/setgroups").write_bytes(b"deny")
        Path("/proc/self/uid_map").write_bytes(b"%d %d 1" % (user, user))
        Path("/proc/self/gid_map").write_bytes(b"%d %d 1" % (group, group))
    # Without this, the rest of the system would get the next mount too.
    _check(_libc.mount(None, b"/", None, ctypes.c_ulong(_RECURSIVE | _RECEIVE_ONLY), None))
    options = b"newinstance,ptmxmode=0666"
    _check(_libc.mount(b"devpts", bytes(_TERMINALS), b"devpts", ctypes.c_ulong(0), options))


def _can_mount_terminals() -> bool:
    """Try it in a fork. Ubuntu refuses only halfway, and a process cannot leave a namespace."""
    if (fork := os.fork()) == 0:
        try:
            _mount_terminals()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(fork, 0)[1] == 0


def _confine(ruleset: int) -> None:
    _prctl(_NO_NEW_PRIVILEGES, 1)
    # Root's capabilities bypass Landlock, to raw sockets and to other processes' environments.
    # It keeps one, so that in a container it still reads mounted files that another user owns.
    header, held = (ctypes.c_uint32 * 2)(_CAPABILITIES_V3, 0), (ctypes.c_uint32 * 6)()
    _check(_libc.capget(header, held))
    kept = held[0] & _OVERRIDE_PERMISSIONS
    _check(_libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)))
    _check(_libc.syscall(*map(ctypes.c_long, (_LANDLOCK_RESTRICT_SELF, ruleset, 0))))


def _wait(job: int, harness: socket.socket, signals: int) -> int:
    """The job's exit code. Any message from the harness, or its death, cuts the wait short."""
    while True:
        child, status = os.waitpid(-1, os.WNOHANG)
        if child == job:
            return os.waitstatus_to_exitcode(status)
        if not child:
            if harness.fileno() in select.select([harness.fileno(), signals], [], [])[0]:
                return -signal.SIGKILL.value
            os.read(signals, 4096)


def _end_all(job: int) -> None:
    """Kill until we have no child left. As a subreaper, we then have no descendant either."""
    strays = [] if _LINUX else _descendants()  # Elsewhere a parent's death would hide them.
    _kill([-job, *strays])
    pause = 0.001
    with contextlib.suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                _kill(_descendants())
                time.sleep(pause)
                pause = min(pause * 1.5, 0.5)


def _kill(processes: list[int]) -> None:
    for process in processes:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(process, signal.SIGKILL)


def _descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for process, parent in _parents():
        children.setdefault(parent, []).append(process)
    found = children.pop(os.getpid(), [])
    for process in found:
        found.extend(children.pop(process, []))
    return found


def _parents() -> list[tuple[int, int]]:
    if not _LINUX:
        with os.popen("exec /bin/ps -A -o pid= -o ppid=") as table:
            return [(int(process), int(parent)) for process, parent in map(str.split, table)]
    pairs = []
    for entry in Path("/proc").iterdir():
        with contextlib.suppress(OSError, IndexError, ValueError):  # Gone, or not a process.
            process = int(entry.name)
            after_name = (entry / "stat").read_bytes().rpartition(b")")[2]
            pairs.append((process, int(after_name.split()[1])))
    return pairs


def _prctl(option: int, value: int) -> None:
    _check(_libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def _check(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


if __name__ == "__main__":
    main()
