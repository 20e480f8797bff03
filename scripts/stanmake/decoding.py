"""Bytes to text, for every file that users write."""

from bs4.dammit import UnicodeDammit

from stanmake.errors import UserError

# Latin-1 has a letter for every byte, so nothing is ever replaced.
USUAL_ENCODINGS = ["utf-8", "cp1252", "latin-1"]


def decode(raw: bytes, encoding: str | None = None) -> tuple[str, str]:
    """Text and its encoding: a byte-order mark's, else the one given, else a usual one."""
    decoded = UnicodeDammit(raw, user_encodings=[*filter(None, [encoding]), *USUAL_ENCODINGS])
    if encoding and len(decoded.tried_encodings) > 1:
        raise UserError(
            f"the file cannot be read with `encoding: {encoding}`. Give its own encoding, "
            "such as utf-8, cp1252 or cp1250."
        )
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
