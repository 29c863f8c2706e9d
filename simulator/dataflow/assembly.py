"""Lays a thread's instructions and the first contents of its slots out in memory."""

from bisect import bisect_right
from collections.abc import Mapping
from functools import cache

import numpy as np

from .code import FIRST_SLOT, Code, Op, wrap
from .native.jit import Handler, Routine
from .native.kernels import Apply
from .native.language import RECORDS, WORD


@cache
def _fields(handler: Handler) -> list[str]:
    """A routine's first parameter is annotated with its instruction's record."""
    record = RECORDS[handler.function.__annotations__["op"]] if isinstance(handler, Routine) else Apply
    return list(record.FIELDS)[1:]


class Assembly:
    def __init__(self, code: Code, handlers: Mapping[Handler, int]) -> None:
        labels: dict[Op, int] = {}
        words: list[int] = []
        jumps: list[tuple[int, Op]] = []
        self._ops: list[Op] = []
        self._offsets: list[int] = []
        for op in code.ops:
            if op.handler is None:
                labels[op] = len(words) * WORD
                continue
            self._ops.append(op)
            self._offsets.append(len(words) * WORD)
            names, fields = _fields(op.handler), op.fields
            words.append(handlers[op.handler])
            if "target" in fields:
                jumps.append((len(words) + names.index("target"), fields["target"]))
                fields = fields | {"target": 0}
            words += [fields.get(name, 0) for name in names]
        self._words = np.array(words, np.int64)
        self.address: int = self._words.ctypes.data
        for position, label in jumps:
            self._words[position] = self.address + labels[label]

        self.image = np.zeros(code.size, np.uint8)
        for slot, data in code.initial.items():
            self.image[slot : slot + len(data)] = np.frombuffer(data, np.uint8)
        self.image = self.image[FIRST_SLOT:]
        self.table_words = [slot // WORD for slot in code.tables]
        self.tables = np.array(
            [[wrap(value) for value in table] for table in code.tables.values()], np.int64
        ).T

    def op_at(self, address: int) -> Op:
        return self._ops[bisect_right(self._offsets, address - self.address) - 1]
