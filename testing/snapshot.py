"""The syrupy extension: what is stored for a module, and how a mismatch is shown."""

import difflib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pytest
from mlir import ir
from mlir.passmanager import PassManager
from syrupy.assertion import SnapshotAssertion
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode
from syrupy.terminal import context_style, received_style, snapshot_style

from ..dialects import parse, to_text

MAX_DIFF_LINES = 30
VALUE_NAME = re.compile(r"%[\w.$-]+")


def canonical_text(module: object) -> str:
    """The text of a module, or of MLIR text, with no trace of its names, locations or aliases."""
    if isinstance(module, ir.Module | ir.Operation | ir.OpView):
        module = to_text(module, generic=True)
    copy = parse(module, filename="<snapshot>")
    PassManager.parse("builtin.module(strip-debuginfo)", copy.context).run(copy.operation)
    return to_text(copy).rstrip("\n") + "\n"


def short_diff(old: str, new: str) -> list[str]:
    """The changed lines, each hunk with a line of context."""
    before, after = old.splitlines(), new.splitlines()
    # One new op renumbers every later value, so values' names count only if nothing else differs.
    keys = [[VALUE_NAME.sub("%", line) for line in lines] for lines in (before, after)]
    if keys[0] == keys[1]:
        keys = [before, after]
    lines = []
    for hunk in difflib.SequenceMatcher(None, keys[0], keys[1]).get_grouped_opcodes(1):
        lines.append(f"@@ line {hunk[0][1] + 1}")
        for tag, old_start, old_end, new_start, new_end in hunk:
            if tag != "equal":
                lines += [f"- {line}" for line in before[old_start:old_end]]
            lines += [f"{' ' if tag == 'equal' else '+'} {line}" for line in after[new_start:new_end]]
    if len(lines) > MAX_DIFF_LINES:
        lines[MAX_DIFF_LINES:] = [f"... and {len(lines) - MAX_DIFF_LINES} more lines"]
    return lines


class IRSnapshotExtension(SingleFileSnapshotExtension):
    """One readable .mlir file for each snapshot."""

    file_extension = "mlir"
    _write_mode = WriteMode.TEXT

    def serialize(self, data: object, **_: Any) -> str:
        return canonical_text(data)

    def diff_lines(self, serialized_data: str | bytes, snapshot_data: str | bytes) -> Iterator[str]:
        if not snapshot_data:
            yield "Record it with: pytest --snapshot-update"
            return
        styles = {"-": snapshot_style, "+": received_style}
        for line in short_diff(str(snapshot_data), str(serialized_data)):
            yield styles.get(line[0], context_style)(line)


@contextmanager
def deferring_to_snapshots() -> Iterator[None]:
    """Let `module == snapshot` reach the snapshot's own `__eq__`, for the length of one test.

    Python asks the right operand only if the left one answers NotImplemented. Given a foreign type,
    the bindings' Module raises TypeError, and their Operation answers False.
    """

    def deferring(equals: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        return lambda left, right: (
            right == left if isinstance(right, SnapshotAssertion) else equals(left, right)
        )

    with pytest.MonkeyPatch.context() as patch:
        for kind in (ir.Module, ir.Operation, ir.OpView):
            patch.setattr(kind, "__eq__", deferring(kind.__eq__))
        yield
