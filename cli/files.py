"""Reading the user's files, and writing ours so that a failure leaves no partial one."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import IO

from .errors import CommandError
from .terminal import printable

STDIN_NAME = "<stdin>"
OPEN_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")
CHUNK_BYTES = 1 << 20


def display_name(path: str) -> str:
    return STDIN_NAME if path == "-" else printable(path)


def read_bytes(path: str, limit: int) -> bytes:
    """The file's bytes. Reading stops past the limit, so an endless stream is refused too."""
    data = bytearray()
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            while len(data) <= limit and (chunk := file.read(CHUNK_BYTES)):
                data += chunk
    except OSError as error:
        raise CommandError(f"cannot read: {error.strerror}", display_name(path)) from None
    if len(data) > limit:
        raise CommandError(f"the file is larger than the limit of {limit >> 20} MB", display_name(path))
    return bytes(data)


def check_folder(path: str) -> None:
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise CommandError("cannot write: its folder does not exist", path)


@contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A stream whose bytes take the place of `path` only once the block has ended well."""
    if path == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        return
    try:
        old = os.stat(path) if os.path.exists(path) else None
        if old and (not stat.S_ISREG(old.st_mode) or path.startswith(OPEN_STREAMS)):
            # A device, a pipe or a stream that the caller holds open is written to, and never replaced.
            with open(path, "ab") as file:
                yield file
            return
        target = os.path.realpath(path)  # a symbolic link stays one
        draft = os.path.join(os.path.dirname(target), f".stickwise-{os.urandom(6).hex()}")
        try:
            with open(draft, "xb") as file:
                yield file
            if old:
                os.chmod(draft, stat.S_IMODE(old.st_mode))
            os.replace(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(f"cannot write: {error.strerror}", path) from None


def write_text(path: str, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="surrogateescape"))
        if not text.endswith("\n"):
            file.write(b"\n")
