"""The two errors that a user can meet. Each message names the cause and what to do."""

import errno


class InputError(ValueError):
    """Bad input, found before any model call. The CLI exits 2."""


class RunError(RuntimeError):
    """The run cannot go on for now, and can be resumed once the cause is mended."""


def is_full_disk(error: Exception) -> bool:
    of_files = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    of_sqlite = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHM")
    return of_files or getattr(error, "sqlite_errorname", "").startswith(of_sqlite)
