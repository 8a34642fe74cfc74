"""Turn the bytes of a user's file into text, however their editor or spreadsheet saved it."""

# UTF-16 without a byte-order mark is left out: chardet takes the wrong order for many a table.
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]
# With any other code page to choose from, chardet misreads Western tables: café as cafй.
WESTERN = "cp1252"


def encoding_of(raw: bytes) -> str | None:
    """A form of Unicode, or else Windows-1252. None for bytes that are no text."""
    import chardet

    return chardet.detect(
        raw, include_encodings=[*UNICODE, WESTERN], empty_input_encoding=WESTERN, compat_names=False
    )["encoding"]


def decode(raw: bytes) -> str:
    return raw.decode(encoding_of(raw) or "utf-8", "replace")
