"""The exception for faults outside the IR."""


class CommandError(Exception):
    """A fault of a file or a flag, which has no line and column. `subject` is the file at fault."""

    def __init__(self, message: str, subject: str = "stickwise") -> None:
        super().__init__(message)
        self.subject = subject
