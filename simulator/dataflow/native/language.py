"""The vocabulary of native routines: records in raw memory, and primitives written in MLIR.

A native routine is a Python function that `compiler.py` translates and Python never calls. Every value in
it is a 64-bit integer or the address of a record.
"""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

WORD = 8
STICK = 128

RECORDS: dict[str, type["Record"]] = {}

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Record:
    """Words at an address. A subclass annotates one field a word, as `int` or as another record."""

    FIELDS: ClassVar[dict[str, str]] = {}
    OFFSETS: ClassVar[dict[str, int]] = {}
    SIZE: ClassVar[int] = 0

    def __init__(self, address: int) -> None:
        self.address = address

    def __init_subclass__(cls) -> None:
        cls.FIELDS = cls.FIELDS | cls.__annotations__
        cls.OFFSETS = {name: WORD * position for position, name in enumerate(cls.FIELDS)}
        cls.SIZE = WORD * len(cls.FIELDS)
        RECORDS[cls.__name__] = cls
        for name, kind in cls.__annotations__.items():
            setattr(cls, name, _field(cls.OFFSETS[name], kind))

    @classmethod
    def dtype(cls, stride: int) -> np.dtype[Any]:
        """The NumPy type of records that lie `stride` bytes apart."""
        formats = [np.int64] * len(cls.FIELDS)
        return np.dtype({"names": list(cls.FIELDS), "formats": formats, "itemsize": stride})


def _field(offset: int, kind: str) -> property:
    def read(record: Record) -> int | Record:
        word = ctypes.c_int64.from_address(record.address + offset).value
        return word if kind == "int" else RECORDS[kind](word)

    def write(record: Record, value: int | Record) -> None:
        word = value.address if isinstance(value, Record) else value
        ctypes.c_int64.from_address(record.address + offset).value = word

    return property(read, write)


def outlined(function: _Function) -> _Function:
    """Mark a routine that is compiled once and called. All others are inlined."""
    function.__dict__["outlined"] = True
    return function


@dataclass(frozen=True)
class Primitive:
    """LLVM-dialect text. `{0}` is an argument, `{p0}` the same as a pointer, `{n0}` as a literal.

    `{bits0}` is eight times the literal. Names that start with `$` are local, and `$r` is the result.
    """

    text: str
    ends_block: bool = False

    def __call__(self, *arguments: int | Record) -> int:
        raise TypeError("a primitive runs only inside a native routine")


_UNALIGNED = "{{alignment = 1 : i64}}"


def _load(name: str, pointer: str, kind: str) -> str:
    return f"{name} = llvm.load {pointer} {_UNALIGNED} : !llvm.ptr -> {kind}\n"


def _store(name: str, pointer: str, kind: str) -> str:
    return f"llvm.store {name}, {pointer} {_UNALIGNED} : {kind}, !llvm.ptr\n"


_BYTES = f"vector<{STICK}xi8>"

peek = Primitive(_load("$r", "{p0}", "i64"))
poke = Primitive(_store("{1}", "{p0}", "i64"))
peek32 = Primitive(_load("$v", "{p0}", "i32") + "$r = llvm.zext $v : i32 to i64")
poke32 = Primitive("$v = llvm.trunc {1} : i64 to i32\n" + _store("$v", "{p0}", "i32"))

# below(a, b): whether 0 <= a < b, for b >= 0.
below = Primitive('$c = llvm.icmp "ult" {0}, {1} : i64\n$r = llvm.zext $c : i1 to i64')
prefetch = Primitive(
    '"llvm.intr.prefetch"({p0}) <{{rw = 0 : i32, hint = 3 : i32, cache = 1 : i32}}> : (!llvm.ptr) -> ()'
)
lowest_bit = Primitive('$r = "llvm.intr.cttz"({0}) <{{is_zero_poison = false}}> : (i64) -> i64')

# Each returns the word as it was. Host threads meet only in these.
atomic_add = Primitive("$r = llvm.atomicrmw add {p0}, {1} seq_cst : !llvm.ptr, i64")
atomic_swap = Primitive("$r = llvm.atomicrmw xchg {p0}, {1} seq_cst : !llvm.ptr, i64")
atomic_peek = Primitive("$r = llvm.load {p0} atomic seq_cst {{alignment = 8 : i64}} : !llvm.ptr -> i64")

# copy(to, source, bytes), where the size is a constant; copy_inverted also flips every bit.
copy = Primitive(_load("$v", "{p1}", "vector<{n2}xi8>") + _store("$v", "{p0}", "vector<{n2}xi8>"))
copy_inverted = Primitive(
    _load("$v", "{p1}", "vector<{n2}xi8>")
    + "$ones = llvm.mlir.constant(dense<-1> : vector<{n2}xi8>) : vector<{n2}xi8>\n"
    + "$w = llvm.xor $v, $ones : vector<{n2}xi8>\n"
    + _store("$w", "{p0}", "vector<{n2}xi8>")
)
move = Primitive(
    '"llvm.intr.memmove"({p0}, {p1}, {2}) <{{isVolatile = false}}> : (!llvm.ptr, !llvm.ptr, i64) -> ()'
)

# repeat(to, source, bytes, count): fill with one element; the last two are constants.
repeat = Primitive(
    _load("$v", "{p1}", "i{bits2}")
    + "$w = vector.broadcast $v : i{bits2} to vector<{n3}xi{bits2}>\n"
    + _store("$w", "{p0}", "vector<{n3}xi{bits2}>")
)

# blend(to, source, bytes): copy the first bytes of a stick. A whole stick is accessed on both sides.
blend = Primitive(
    _load("$old", "{p0}", _BYTES)
    + _load("$new", "{p1}", _BYTES)
    + f"$lane = llvm.mlir.constant(dense<{list(range(STICK))}> : {_BYTES}) : {_BYTES}\n"
    + "$count = llvm.trunc {2} : i64 to i8\n"
    + f"$counts = vector.broadcast $count : i8 to {_BYTES}\n"
    + f'$keep = llvm.icmp "ult" $lane, $counts : {_BYTES}\n'
    + f"$v = llvm.select $keep, $new, $old : vector<{STICK}xi1>, {_BYTES}\n"
    + _store("$v", "{p0}", _BYTES)
)

_WORDS = "vector<{n2}xi64>"
_TWO_VECTORS = _load("$a", "{p0}", _WORDS) + _load("$b", "{p1}", _WORDS)

# join(to, source, words): the larger of each pair of words. later(a, b, words): a bit for each a > b.
join = Primitive(
    _TWO_VECTORS
    + f"$v = llvm.intr.smax($a, $b) : ({_WORDS}, {_WORDS}) -> {_WORDS}\n"
    + _store("$v", "{p0}", _WORDS)
)
later = Primitive(
    _TWO_VECTORS
    + f'$c = llvm.icmp "sgt" $a, $b : {_WORDS}\n'
    + "$m = llvm.bitcast $c : vector<{n2}xi1> to i{n2}\n"
    + "$r = llvm.zext $m : i{n2} to i64"
)

# resume(instruction, unit) calls an instruction's handler, and goto(instruction, unit) jumps to it.
_HANDLER = "$f = llvm.load {p0} : !llvm.ptr -> !llvm.ptr\n"
_SIGNATURE = "$f({0}, {1}) : !llvm.ptr, (i64, i64) -> i64"
resume = Primitive(f"{_HANDLER}$r = llvm.call {_SIGNATURE}")
goto = Primitive(f"{_HANDLER}$r = llvm.call musttail {_SIGNATURE}\nllvm.return $r : i64", ends_block=True)
