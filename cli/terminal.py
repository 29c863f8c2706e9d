"""What is particular to terminals: colour, and keeping a user's text from steering one."""

import os
import re
from typing import TextIO

CODES = {
    "bold": "1",
    "dim": "2",
    "error": "1;31",
    "warning": "1;35",
    "remark": "1;34",
    "note": "1;36",
    "good": "1;32",
}
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with a placeholder for each control character and each undecodable byte."""
    return CONTROL.sub("\ufffd", text)


class Style:
    """Colours text if `stream` is a terminal and NO_COLOR is unset."""

    def __init__(self, stream: TextIO | None) -> None:
        wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self.enabled = wanted and stream is not None and stream.isatty()

    def __call__(self, role: str, text: str) -> str:
        text = printable(text)
        return f"\x1b[{CODES[role]}m{text}\x1b[0m" if self.enabled and role in CODES else text
