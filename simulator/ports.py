"""The caller's arrays and scalars: their keys, and the checks that they fit the function."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..dialects import Port
from .elements import Array, DType, Fault, bits_of, check_size, dtype_of, is_float


def key_of(port: Port) -> str:
    return port.name if port.kind == "global" else f"arg{port.position}"


def label(port: Port) -> str:
    return port.name if port.name == key_of(port) else f"{port.name} ({key_of(port)})"


class Outputs(Mapping[str, Array]):
    """Arrays under `argN`, `resultN` and `global@N`. An argument's name finds its array too."""

    def __init__(self, arrays: dict[str, Array], names: Mapping[str, str]) -> None:
        self._arrays, self._names = arrays, names

    def __getitem__(self, key: str) -> Array:
        return self._arrays[key if key in self._arrays else self._names.get(key, key)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return f"Outputs({self._arrays!r})"


def by_key(inputs: Mapping[str, Any], ports: Sequence[Port]) -> dict[str, Any]:
    """The inputs under `argN`. Keys of constant addresses are passed on as they are."""
    keys = {port.name: key_of(port) for port in ports} | {key_of(port): key_of(port) for port in ports}
    found: dict[str, Any] = {}
    for name, value in inputs.items():
        key = keys.get(name, name if re.fullmatch(r"(global|ct_local)@[0-9]{1,18}", str(name)) else None)
        if key is None:
            known = ", ".join(map(label, ports)) or "no inputs"
            raise Fault(f"the inputs hold '{name}', but the function takes {known}")
        if key in found:
            raise Fault(f"the inputs hold {key} twice, by name and by position")
        found[key] = value
    return found


def as_scalar(value: Any, port: Port) -> Array:
    """A number as the one-element array that stands for a scalar. An integer must fit, signed or not."""
    dtype, given = dtype_of(port.element), np.asarray(value)
    if given.dtype.kind == "V" and given.itemsize == dtype.itemsize and is_float(dtype):
        given = given.view(dtype)
    if given.size != 1 or (given.dtype.kind not in "biuf" and given.dtype != dtype):
        found = f"an array of shape {given.shape}" if given.size != 1 else repr(value)
        raise Fault(f"{label(port)} is a scalar of type {port.element}, but was given {found}")
    number = given.item()
    if is_float(dtype):
        return np.array([float(number)]).astype(dtype)
    bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize
    if not (-(1 << bits - 1) <= number < 1 << bits and number == int(number)):
        raise Fault(f"{label(port)} is a scalar of type {port.element}, which cannot hold {number}")
    return np.array([int(number) % (1 << bits)], np.uint64).astype(dtype)


def scalar_for(port: Port, inputs: Mapping[str, Any]) -> Array | None:
    bound = None if port.value is None else as_scalar(port.value, port)
    if key_of(port) not in inputs:
        return bound
    given = as_scalar(inputs[key_of(port)], port)
    if bound is not None and given.tobytes() != bound.tobytes() and given != bound:
        raise Fault(f"{label(port)} is bound to {port.value}, but is given {given.item()}")
    return given


def _stands_for(given: DType, dtype: DType) -> bool:
    """Integers are signless; `.npz` files hold the floats that NumPy lacks as raw bytes."""
    if given.itemsize != dtype.itemsize:
        return False
    if given.kind == "V" and given.isbuiltin != 2:
        return given.names is None and dtype.isbuiltin == 2
    return given == dtype or (given.kind == "u" and dtype.kind == "i")


def as_array(value: Any, port: Port) -> Array:
    """The caller's array in the host's byte order, read-only, and in the caller's signedness."""
    dtype, array = dtype_of(port.element), np.asarray(value)
    check_size(array.shape, array.itemsize, label(port))
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if not _stands_for(array.dtype, dtype):
        raise Fault(
            f"{label(port)} holds {port.element}, but its array has dtype {array.dtype}; "
            f"convert it with astype('{dtype}')"
        )
    array = array.view(dtype if array.dtype.kind == "V" else array.dtype)
    array.flags.writeable = False
    return array


def as_result(array: Array, port: Port) -> Array:
    """An array of the caller's own, unsigned if its type says so."""
    array = np.require(array, requirements=["C", "W"])
    return bits_of(array) if port.element.startswith("ui") else array


def show_shape(shape: Sequence[int | None]) -> str:
    return "[" + ", ".join("?" if extent is None else str(extent) for extent in shape) + "]"


def fits(shape: Sequence[int], expected: Sequence[int | None]) -> bool:
    return len(shape) == len(expected) and all(e in (None, n) for n, e in zip(shape, expected, strict=True))


def wrong_shape(port: Port, expected: Sequence[int | None], array: Array) -> Fault:
    return Fault(
        f"{label(port)} has the shape {show_shape(expected)}, but its array has {show_shape(array.shape)}"
    )
