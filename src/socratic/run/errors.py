"""The two errors that a user can meet. Each message names the cause and what to do."""


class InputError(ValueError):
    """Bad input, found before any model call. The CLI exits 2."""


class RunError(RuntimeError):
    """The run cannot go on for now, and can be resumed once the cause is mended."""
