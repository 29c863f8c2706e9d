"""Arrays at constant addresses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..dialects import Port
from ..indexing import STICK_BYTES
from .arrays import spread, stretch
from .elements import Array, Fault, check_size, dtype_of, poison
from .memory import Buffer, Memory
from .placement import Placed
from .survey import Sighting


def first_element(port: Port) -> int:
    return int(port.name.partition("@")[2])


def views_by_global(ports: Sequence[Port], views: Sequence[Sighting]) -> dict[str, list[Sighting]]:
    """Each view goes to the global of its type that starts nearest below it, and is counted from there."""
    found: dict[str, list[Sighting]] = {port.name: [] for port in ports}
    for view in views:
        start = int(view.addresses.min())
        below = [p for p in ports if dtype_of(p.element) == view.dtype and first_element(p) <= start]
        if below:
            port = max(below, key=first_element)
            found[port.name].append(replace(view, addresses=view.addresses - first_element(port)))
    return found


def blank(port: Port, shape: Sequence[int]) -> Array:
    dtype = dtype_of(port.element)
    check_size(shape, dtype.itemsize, port.name)
    return stretch(spread(poison(dtype), len(shape) + 1), (1, *shape))[0, ...]


def check_keys(inputs: Mapping[str, Any], ports: Sequence[Port]) -> None:
    names = [port.name for port in ports]
    for key in inputs:
        if key.startswith("global@") and key not in names:
            known = f"only {', '.join(names)}" if names else "no memory at a constant address"
            raise Fault(f"the inputs hold '{key}', but the function has {known}")


def scratchpad_contents(inputs: Mapping[str, Any]) -> list[tuple[int, Array]]:
    """The arrays under `ct_local@N`, each as its byte address and its bytes."""
    contents = []
    for key, value in inputs.items():
        if key.startswith("ct_local@"):
            array = np.asarray(value)
            if array.dtype.kind not in "biufV" or array.dtype.hasobject:
                raise Fault(f"{key} must hold numbers, but its array has dtype {array.dtype}")
            native = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
            contents.append((int(key.partition("@")[2]) * array.itemsize, native.reshape(-1).view(np.uint8)))
    return contents


def whole_sticks(size: int) -> int:
    return size + -size % STICK_BYTES


def map_globals(
    memory: Memory, arrays: Sequence[Placed], given: Mapping[str, Any]
) -> list[tuple[Buffer, slice]]:
    """Give each global its bytes of memory.

    Globals that overlap share those bytes. The exception is a group with several element types and
    starts: addresses count elements, so its author cannot have meant it as one, and each gets its own.
    """
    contents = [placed.bytes() for placed in arrays]
    dtypes = [dtype_of(placed.port.element) for placed in arrays]
    starts = [placed.port.address or 0 for placed in arrays]
    ends = [start + len(data) for start, data in zip(starts, contents, strict=True)]
    groups: list[list[int]] = []
    for index in sorted(range(len(arrays)), key=starts.__getitem__):
        if groups and starts[index] < max(ends[other] for other in groups[-1]):
            groups[-1].append(index)
        else:
            groups.append([index])
    homes: dict[int, tuple[Buffer, slice]] = {}
    for group in groups:
        is_mixed = len({dtypes[i] for i in group}) > 1 and len({starts[i] for i in group}) > 1
        for members in [[index] for index in group] if is_mixed else [group]:
            start, end = starts[members[0]], max(ends[index] for index in members)
            buffer = Buffer(
                arrays[members[0]].port.name, np.full(whole_sticks(end - start), 0xFF, np.uint8), start
            )
            buffer.is_written = len(members) > 1
            for index in members:
                homes[index] = buffer, slice(starts[index] - start, ends[index] - start)
                memory.globals.append((starts[index], len(contents[index]), dtypes[index], buffer))
                if arrays[index].port.name in given:
                    buffer.data[homes[index][1]] = contents[index]
    return [homes[index] for index in range(len(arrays))]
