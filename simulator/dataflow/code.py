"""A unit's bytecode while it is being written: its slots, its instructions and its symbolic integers.

Address arithmetic is kept as linear forms with known bounds. So most of it folds into the instruction that
uses it, the rest moves out of the loops that it does not depend on, and checks that must pass are dropped.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ..elements import Fault
from .native import control
from .native.compiler import Function
from .native.jit import Handler, Routine
from .native.kernels import OPERANDS, Kernel
from .native.language import STICK, WORD
from .native.state import Unit
from .nodes import Node

LOWEST, HIGHEST = -(1 << 63), (1 << 63) - 1
FIRST_SLOT = -(-Unit.SIZE // STICK) * STICK
MAX_INSTRUCTIONS = 2_000_000


def wrap(value: int, bits: int = 64) -> int:
    """The signed integer with the same low bits."""
    return (value + (1 << (bits - 1))) % (1 << bits) - (1 << (bits - 1))


@dataclass(eq=False, slots=True)
class Variable:
    """A word in a slot, valid in the scope at `depth`. It is a multiple of `step` from `low` to `high`."""

    slot: int
    depth: int
    low: int = LOWEST
    high: int = HIGHEST
    step: int = 1


class Linear:
    """A constant plus multiples of variables. It has Python's operators, so affine maps apply to it."""

    __slots__ = ("code", "constant", "terms")

    def __init__(self, code: "Code", constant: int, terms: dict[Variable, int]) -> None:
        self.code, self.constant, self.terms = code, constant, terms

    def __add__(self, other: "Scalar") -> "Scalar":
        if isinstance(other, int):
            return Linear(self.code, wrap(self.constant + other), self.terms) if other else self
        terms = dict(self.terms)
        for variable, factor in other.terms.items():
            terms[variable] = wrap(terms.get(variable, 0) + factor)
        return self.code.linear(self.constant + other.constant, terms)

    def __mul__(self, other: "Scalar") -> "Scalar":
        if isinstance(other, int):
            terms = {variable: wrap(factor * other) for variable, factor in self.terms.items()}
            return self.code.linear(self.constant * other, terms)
        corners = [a * b for a in bounds(self) for b in bounds(other)]
        return self.code.apply("muli", [self, other], (min(corners), max(corners)), step(self) * step(other))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Scalar":
        return self * -1

    def __sub__(self, other: "Scalar") -> "Scalar":
        return self + -other

    def __rsub__(self, other: int) -> "Scalar":
        return -self + other

    def __le__(self, other: int) -> bool:
        """Whether it is certain."""
        return bounds(self)[1] <= other

    def __floordiv__(self, divisor: "Scalar") -> "Scalar":
        return self.code.divide(self, divisor, remainder=False)

    def __rfloordiv__(self, dividend: int) -> "Scalar":
        return self.code.divide(dividend, self, remainder=False)

    def __mod__(self, divisor: "Scalar") -> "Scalar":
        return self.code.divide(self, divisor, remainder=True)

    def __rmod__(self, dividend: int) -> "Scalar":
        return self.code.divide(dividend, self, remainder=True)


Scalar = int | Linear


def bounds(value: Scalar) -> tuple[int, int]:
    if isinstance(value, int):
        return value, value
    low = high = value.constant
    for variable, factor in value.terms.items():
        low += factor * (variable.low if factor > 0 else variable.high)
        high += factor * (variable.high if factor > 0 else variable.low)
    return (low, high) if low >= LOWEST and high <= HIGHEST else (LOWEST, HIGHEST)


def step(value: Scalar) -> int:
    """A power of two that divides the value. Other divisors would not survive wrapping."""
    parts = (
        [value] if isinstance(value, int) else [value.constant, *(v.step * n for v, n in value.terms.items())]
    )
    return math.gcd(*parts, 1 << 32)


@dataclass(eq=False, slots=True)
class Op:
    """An instruction. Without a handler it is a label, which a field may refer to."""

    handler: Handler | None
    fields: dict[str, Any] = field(default_factory=dict)
    node: Node | None = None
    complaint: str = ""  # For a check: what is wrong, with `{}` for the value.
    sender: Node | None = None  # A send that it has absorbed.


def effort(ops: Sequence[Op]) -> int:
    """Roughly the host's time for these ops, in plain instructions. Some go lane by lane."""
    return sum(
        op.handler.steps if isinstance(op.handler, Kernel) else op.fields.get("lanes", 1) for op in ops
    )


@dataclass
class _Scope:
    ops: list[Op] = field(default_factory=list)
    known: dict[Any, Any] = field(default_factory=dict)


class Code:
    """The instructions that some units share, and what their slots hold at the start."""

    def __init__(self) -> None:
        self.size = FIRST_SLOT
        self.initial: dict[int, bytes] = {}
        self.tables: dict[int, Sequence[int]] = {}  # Slots that differ from unit to unit.
        self.node: Node | None = None
        self.cycles = 0  # Spent by the ops so far, and not yet charged by an instruction.
        self._constants: dict[bytes, int] = {}
        self._scopes = [_Scope()]
        self._count = 0

    @property
    def ops(self) -> list[Op]:
        return self._scopes[-1].ops

    def allocate(self, size: int = WORD) -> int:
        alignment = WORD if size == WORD else STICK
        slot = -(-self.size // alignment) * alignment
        self.size = slot + -(-size // alignment) * alignment
        return slot

    def pool(self, data: bytes) -> int:
        """A slot that holds these bytes."""
        if data not in self._constants:
            self._constants[data] = slot = self.allocate(len(data))
            self.initial[slot] = data
        return self._constants[data]

    def words(self, values: Sequence[int]) -> int:
        return self.pool(b"".join(wrap(value).to_bytes(WORD, "little", signed=True) for value in values))

    def variable(self, slot: int, low: int = LOWEST, high: int = HIGHEST, multiple: int = 1) -> Linear:
        """What `slot` holds throughout the rest of the current scope."""
        return Linear(self, 0, {Variable(slot, len(self._scopes) - 1, low, high, multiple): 1})

    def per_unit(self, values: Sequence[int]) -> Scalar:
        if min(values) == max(values):
            return values[0]
        known, key = self._scopes[0].known, tuple(values)
        if key not in known:
            slot = self.allocate()
            self.tables[slot] = values
            known[key] = Linear(self, 0, {Variable(slot, 0, min(values), max(values), math.gcd(*values)): 1})
        found: Linear = known[key]
        return found

    def by_unit(self, value: Scalar, units: int) -> list[int] | None:
        """The value in each unit, if that is known before the run."""
        if isinstance(value, int):
            return [value] * units
        if any(variable.slot not in self.tables for variable in value.terms):
            return None
        columns = [(self.tables[variable.slot], factor) for variable, factor in value.terms.items()]
        return [
            wrap(value.constant + sum(table[n] * factor for table, factor in columns)) for n in range(units)
        ]

    def linear(self, constant: int, terms: dict[Variable, int]) -> Scalar:
        terms = {variable: factor for variable, factor in terms.items() if factor}
        return Linear(self, wrap(constant), terms) if terms else wrap(constant)

    def emit(self, handler: Function | Handler, depth: int = -1, /, **fields: Any) -> Op:
        self._count += 1
        if self._count > MAX_INSTRUCTIONS:
            raise Fault(f"the unit needs more than {MAX_INSTRUCTIONS:,} instructions, the simulator's limit")
        op = Op(handler if isinstance(handler, Routine | Kernel) else Routine(handler), fields, self.node)
        self._scopes[depth].ops.append(op)
        return op

    def run(self, kernel: Kernel, out: int, operands: Sequence[int], depth: int = -1) -> Op:
        return self.emit(kernel, depth, out=out, **dict(zip(OPERANDS, operands, strict=False)))

    def take_cycles(self) -> int:
        cycles, self.cycles = self.cycles, 0
        return cycles

    def charge(self) -> None:
        if self.cycles:
            self.emit(control.charge, cycles=self.take_cycles())

    def place(self, label: Op) -> None:
        self.charge()
        self.ops.append(label)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Code that may run any number of times. What does not depend on it is put before it.

        Later code may rely on that, so a jump that skips a scope must be inside a scope too.
        """
        self._scopes.append(_Scope())
        yield
        inner = self._scopes.pop()
        self.ops.extend(inner.ops)

    def _hoisted(self, key: Any, depth: int) -> tuple[Variable, bool]:
        """The variable for a pure computation, and whether that is still to be emitted."""
        known = self._scopes[depth].known
        is_new = key not in known
        if is_new:
            known[key] = Variable(self.allocate(), depth)
        return known[key], is_new

    def addressing(self, value: Scalar) -> dict[str, int]:
        """The fields by which an instruction computes `value`."""
        zero = self.pool(bytes(WORD))
        if isinstance(value, int):
            return {"offset": wrap(value), "base": zero, "index": zero, "scale": 0}
        *outer, (index, scale) = sorted(value.terms.items(), key=lambda term: (term[0].depth, term[0].slot))
        base = self.hold(Linear(self, 0, dict(outer))).slot if outer else zero
        return {"offset": value.constant, "base": base, "index": index.slot, "scale": scale}

    def hold(self, value: Scalar) -> Variable:
        """A slot with the value in it."""
        if isinstance(value, int):
            return Variable(self.words([value]), 0, value, value, step(value))
        if not value.constant and list(value.terms.values()) == [1]:
            return next(iter(value.terms))
        depth = max(variable.depth for variable in value.terms)
        variable, is_new = self._hoisted((value.constant, frozenset(value.terms.items())), depth)
        if is_new:
            (variable.low, variable.high), variable.step = bounds(value), step(value)
            self.emit(control.compute, depth, slot=variable.slot, **self.addressing(value))
        return variable

    def assign(self, slot: int, value: Scalar) -> None:
        self.emit(control.compute, slot=slot, **self.addressing(value))

    def apply(
        self,
        kernel: str | Kernel,
        operands: Sequence[Scalar],
        limits: tuple[int, int] = (LOWEST, HIGHEST),
        multiple: int = 1,
    ) -> Linear:
        """The result of a scalar op (on words, if only named), which is known to lie within `limits`."""
        if isinstance(kernel, str):
            kernel = Kernel(kernel, ("i64",) * len(operands), "i64", scalar=True)
        held = [self.hold(operand) for operand in operands]
        depth = max(variable.depth for variable in held)
        keys = [x if isinstance(x, int) else variable for x, variable in zip(operands, held, strict=True)]
        variable, is_new = self._hoisted((kernel, *keys), depth)
        if is_new:
            if limits[0] >= LOWEST and limits[1] <= HIGHEST:
                variable.low, variable.high = limits
            variable.step = multiple
            self.run(kernel, variable.slot, [operand.slot for operand in held], depth)
        return Linear(self, 0, {variable: 1})

    def extreme(self, name: str, a: Scalar, b: Scalar) -> Scalar:
        """`minsi` or `maxsi`."""
        (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
        if a_high <= b_low or b_high <= a_low:
            return a if (a_high <= b_low) == (name == "minsi") else b
        pick = min if name == "minsi" else max
        return self.apply(name, [a, b], (pick(a_low, b_low), pick(a_high, b_high)), min(step(a), step(b)))

    def divide(self, value: Scalar, divisor: Scalar, remainder: bool) -> Scalar:
        """The quotient rounded down, or the remainder, for a divisor that must be positive."""
        self.check(divisor - 1, HIGHEST, "it divides by a number that is not positive")
        if not isinstance(divisor, int) or isinstance(value, int) or divisor <= 0:
            quotient = self.apply("floordivsi", [value, divisor])
            return value - quotient * divisor if remainder else quotient
        # (d q + r) // d = q + r // d, unless the sum wraps.
        whole = {v: n // divisor for v, n in value.terms.items() if n % divisor == 0}
        outside = self.linear(value.constant // divisor, whole)
        rest = value - outside * divisor
        if bounds(value) == (LOWEST, HIGHEST):
            outside, rest = 0, value
        low, high = (bound // divisor for bound in bounds(rest))
        if low == high:
            return rest - low * divisor if remainder else outside + low
        if divisor & (divisor - 1) == 0:
            if remainder:
                return self.apply(
                    "andi", [rest, divisor - 1], (0, divisor - 1), min(step(rest), step(divisor))
                )
            return outside + self.apply("shrsi", [rest, divisor.bit_length() - 1], (low, high))
        quotient = self.apply("floordivsi", [rest, divisor], (low, high))
        if not remainder:
            return outside + quotient
        variable = self.hold(rest - quotient * divisor)
        variable.low, variable.high = 0, divisor - 1
        return Linear(self, 0, {variable: 1})

    def check(self, value: Scalar, limit: int, complaint: str) -> None:
        """Stop the run here unless `0 <= value < limit`."""
        low, high = bounds(value)
        if low >= 0 and high < limit:
            return
        key = ("check", limit, value if isinstance(value, int) else (value.constant, *value.terms.items()))
        if not any(key in scope.known for scope in self._scopes):
            self._scopes[-1].known[key] = None
            self.emit(control.check, size=wrap(max(limit, 0)), **self.addressing(value)).complaint = complaint

    def jump_unless_less(self, left: int, right: int, target: Op, weight: int = 0) -> None:
        fields = {"left": left, "right": right, "target": target, "weight": weight}
        self.emit(control.jump_unless_less, cycles=self.take_cycles(), **fields)

    def jump(self, target: Op, weight: int = 0) -> None:
        zero = self.pool(bytes(WORD))
        self.jump_unless_less(zero, zero, target, weight)

    @contextmanager
    def counting(self, start: Scalar, stop: Scalar, stride: Scalar) -> Iterator[Scalar]:
        """A loop over `range(start, stop, stride)`."""
        self.check(stride - 1, HIGHEST, "its step is not positive")
        (low, latest_start), (earliest_stop, high) = bounds(start), bounds(stop)
        if isinstance(start, int) and isinstance(stride, int) and stride > 0:
            high -= (high - 1 - start) % stride
        counter, end, increment = self.allocate(), self.hold(stop).slot, self.hold(stride).slot
        body, done = Op(None), Op(None)
        self.assign(counter, start)
        with self.scope():
            if latest_start >= earliest_stop:
                self.jump_unless_less(counter, end, done)
            self.place(body)
            yield self.variable(counter, low, max(low, high - 1), min(step(start), step(stride)))
            fields = {"left": counter, "right": end, "step": increment, "weight": effort(self.ops)}
            self.emit(control.loop, cycles=self.take_cycles(), target=body, **fields)
        self.place(done)
