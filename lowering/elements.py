"""Element types, by their MLIR names, and the bit patterns of constants."""

import struct

from ..indexing import STICK_BYTES

ITEMSIZE = {"i1": 1, "i8": 1, "i16": 2, "f16": 2, "bf16": 2, "i32": 4, "f32": 4, "i64": 8, "index": 8}
FLOATS = frozenset(("f16", "bf16", "f32"))
# Integers that the vector unit holds in 32 bits, once their values are known to fit.
WIDE = frozenset(("i64", "index"))


def width(element: str) -> int:
    return 1 if element == "i1" else 8 * ITEMSIZE[element]


def lanes_of(element: str) -> int:
    return STICK_BYTES // ITEMSIZE[element]


def limits(element: str) -> tuple[int, int]:
    """An integer type's least and greatest value. Conditions count as 0 and 1."""
    half = 1 << (width(element) - 1)
    return (0, 1) if element == "i1" else (-half, half - 1)


def stored(element: str) -> str:
    """The type that memory holds for an element."""
    return "i8" if element == "i1" else element


def bits_of(value: float, element: str) -> int:
    """The unsigned bit pattern of a value that the type holds, or of its shortest decimal form."""
    if element not in FLOATS:
        return int(value) % (1 << width(element))
    if element == "f16":
        return int.from_bytes(struct.pack("<e", value), "little")
    bits = int.from_bytes(struct.pack("<f", value), "little")
    return (bits + 0x8000) >> 16 if element == "bf16" else bits


def value_of(bits: int, element: str) -> float:
    if element not in FLOATS:
        return bits - (1 << width(element)) if bits > limits(element)[1] else bits
    if element == "f16":
        return float(struct.unpack("<e", bits.to_bytes(2, "little"))[0])
    return float(struct.unpack("<f", (bits << (16 if element == "bf16" else 0)).to_bytes(4, "little"))[0])
