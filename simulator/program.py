"""The interpreter's core: IR is decoded once into steps, which then run for a batch of programs."""

import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from mlir import ir

from ..dialects import StickwiseError, operations
from .arrays import PIECE, boxes, compact, crop, joint_shape, piece_shape, spread, stretch, whole
from .batch import Diverges, Split, Value, merge, take
from .elements import Array, DType, Fault, check_size, dtype_of
from .machine import Machine

Function = Callable[..., Any]

# Programs run together until their largest tensor has this many elements; scalars count as a small one.
_BATCH_ELEMENTS, _SMALLEST = 1 << 20, 16


class Pointwise(NamedTuple):
    """What a rule gives for an op that is a function of its operands' elements, one by one."""

    function: Function


# A rule reads an op and gives its action: action(frame, *operands) is the op's result, or a list of them.
Rule = Callable[[ir.Operation, "Decoder"], Function | Pointwise]


class Typed(NamedTuple):
    """A scalar or tensor type. A scalar's shape is None; so is a run-time extent."""

    shape: tuple[int | None, ...] | None
    dtype: DType


@dataclass(slots=True)
class Step:
    op: ir.Operation
    name: str
    action: Function
    function: Function | None
    operands: Sequence[int]
    results: Sequence[int]
    # The operands, and the outer values that the op's regions use.
    reads: Sequence[int]
    # Its regions, or the body of the function that it calls.
    blocks: Sequence["Block"]
    frees: list[int] = field(default_factory=list)


@dataclass(slots=True)
class Block:
    arguments: list[int]
    steps: list[Step]
    yields: list[int]
    captured: list[int]

    def holds(self, names: Container[str]) -> bool:
        """Whether it has an op of one of these names, at any depth."""
        return any(
            step.name in names or any(inner.holds(names) for inner in step.blocks) for step in self.steps
        )


class Frame:
    """The programs that are running together, and their values by slot.

    While a loop's trips run side by side, a program appears once for each, and `trips` tells which.
    """

    __slots__ = ("programs", "trips", "values")

    def __init__(self, programs: Array, values: dict[int, Value], trips: Array | None = None) -> None:
        self.programs, self.values, self.trips = programs, values, trips

    def narrowed(self, members: Array, slots: Iterable[int]) -> "Frame":
        values = {slot: take(self.values[slot], members) for slot in slots}
        return Frame(self.programs[members], values, None if self.trips is None else self.trips[members])

    def run(self, block: Block, arguments: Sequence[Value]) -> list[Value]:
        values = self.values
        values.update(zip(block.arguments, arguments, strict=True))
        for step in block.steps:
            self.execute(step)
            for slot in step.frees:
                del values[slot]
        return [values[slot] for slot in block.yields]

    def execute(self, step: Step) -> None:
        values = self.values
        try:
            if not step.name.startswith(_CONTROL):
                for slot in step.reads:
                    if type(values[slot]) is Split:
                        raise Diverges(values[slot].which)
            found = step.action(self, *[values[slot] for slot in step.operands])
        except Diverges as divergence:
            keys = divergence.keys
        except FAULTS as fault:
            raise refusal(step.op, fault) from fault
        else:
            if type(found) is list:
                values.update(zip(step.results, found, strict=True))
            elif step.results:
                values[step.results[0]] = found
            return
        self._execute_in_groups(step, keys)

    def _execute_in_groups(self, step: Step, keys: Array) -> None:
        groups = [np.flatnonzero(keys == key) for key in dict.fromkeys(keys.tolist())]
        results = []
        for members in groups:
            frame = self.narrowed(members, step.reads)
            frame.execute(step)
            results.append([frame.values[slot] for slot in step.results])
        for slot, parts in zip(step.results, zip(*results, strict=True), strict=True):
            self.values[slot] = merge(parts, groups, len(keys))


# Ops that only hand values on, so that programs stay together through them whatever they hold.
_CONTROL = ("scf.", "func.", "tt.call", "tt.func")
# NumPy raises the last two for run-time shapes that do not fit together.
FAULTS = (Fault, MemoryError, OverflowError, ValueError, IndexError)


def refusal(op: ir.Operation, fault: Exception) -> StickwiseError:
    reason = "the host is out of memory; simulate a smaller size" if isinstance(fault, MemoryError) else fault
    return StickwiseError(f"'{op.name}': {reason}", op)


def on_tensors(function: Function) -> Function:
    """A pointwise function, made to skip repeated elements and to keep its temporaries small."""

    def action(*operands: Array) -> Any:
        shape = operands[0].shape
        if any(operand.shape != shape for operand in operands):
            rank = max(operand.ndim for operand in operands)
            shapes = sorted({operand.shape[1:] for operand in operands if operand.ndim == rank})
            if len(shapes) > 1:
                raise Fault(f"its operands' shapes differ: {list(shapes[0])} and {list(shapes[1])}")
            operands = tuple([spread(operand, rank) for operand in operands])
            shape = (max(map(len, operands)), *shapes[0])
        operands = tuple(map(compact, operands))
        if max(operand.size for operand in operands) <= PIECE and joint_size(operands) <= PIECE:
            found = function(*operands)
        else:
            found = _in_pieces(function, operands)
        return [stretch(part, shape) for part in found] if type(found) is list else stretch(found, shape)

    return action


def joint_size(operands: Sequence[Array]) -> int:
    return operands[0].size if len(operands) == 1 else np.broadcast(*operands).size


def _in_pieces(function: Function, operands: Sequence[Array]) -> list[Array]:
    shape = joint_shape(operands)
    results: list[Array] = []
    for box in boxes(whole(shape), piece_shape(shape)):
        found = function(*[crop(operand, box) for operand in operands])
        parts = found if type(found) is list else [found]
        results = results or [np.empty(shape, part.dtype) for part in parts]
        for result, part in zip(results, parts, strict=True):
            result[box] = part
    return results


class Decoder:
    """Numbers the values of a module and turns its blocks into steps."""

    def __init__(self, rules: Mapping[str, Rule], machine: Machine) -> None:
        self.rules = rules
        self.machine = machine
        self.slots: dict[Any, int] = {}
        self.types: dict[ir.Type, Typed] = {}
        self.functions: dict[ir.Operation, Block | None] = {}
        self._contents: dict[ir.Block, list[ir.Operation]] = {}
        # The most elements in any static tensor, which decides how many programs run together.
        self.largest = 1
        # For each enclosing structured op, the slots of the loop indices that its body asks for.
        self.loop_indices: list[dict[int, int]] = []
        # For each op being decoded, what its regions capture, and their blocks.
        self._captured: list[list[int]] = [[]]
        self._blocks: list[list[Block]] = [[]]

    def add(self, function: ir.Operation) -> None:
        """List a function's ops by block. Iterating over blocks would import each dialect's module."""
        for op in operations(function)[:-1]:
            self._contents.setdefault(op.block, []).append(op)

    @property
    def batch_size(self) -> int:
        """How many programs, or trips of a loop, are best run together."""
        return max(1, _BATCH_ELEMENTS // max(self.largest, _SMALLEST))

    def slot(self, value: Any) -> int:
        return self.slots.setdefault(value, len(self.slots))

    def typed(self, value: ir.Value) -> Typed:
        type_ = value.type
        known = self.types.get(type_)
        if known is None:
            known = self.types[type_] = self._read_type(type_)
        return known

    def _read_type(self, type_: ir.Type) -> Typed:
        if not isinstance(type_, ir.RankedTensorType | ir.MemRefType):
            return Typed(None, dtype_of(str(type_)))
        element = str(type_.element_type)
        if element.startswith("!tt.ptr"):
            raise Fault("a tensor of pointers cannot be simulated; use a tensor descriptor")
        shape = tuple([None if extent < 0 else extent for extent in type_.shape])
        dtype = dtype_of(element)
        if isinstance(type_, ir.RankedTensorType):
            static = [1 if extent is None else extent for extent in shape]
            check_size(static, dtype.itemsize, str(type_))
            self.largest = max(self.largest, math.prod(static))
        return Typed(shape, dtype)

    def static_shape(self, value: ir.Value) -> tuple[int, ...]:
        shape = self.typed(value).shape or ()
        if None in shape:
            raise Fault(f"{value.type} must have a static shape here")
        return tuple(extent or 0 for extent in shape)

    def capture(self, slots: Iterable[int]) -> None:
        """Note that the op being decoded reads these values, though they are not its operands."""
        self._captured[-1].extend(slots)

    def region(self, op: ir.Operation, index: int = 0, *, supplied: Iterable[int] = ()) -> Block:
        """Decode a region of `op`. The op itself gives values to the `supplied` slots."""
        blocks = op.regions[index].blocks
        if len(blocks) > 1:
            raise Fault("only a function may have several blocks; use scf for control flow here")
        if not len(blocks) or blocks[0] not in self._contents:
            return Block([], [], [], [])
        block = self.block(blocks[0], supplied)
        self.capture(block.captured)
        return self.attach(block)

    def terminator(self, source: ir.Block) -> ir.Operation:
        return self._contents[source][-1]

    def block(self, source: ir.Block, supplied: Iterable[int] = ()) -> Block:
        *ops, terminator = self._contents[source]
        arguments = [self.slot(argument) for argument in source.arguments]
        steps = [self.step(inner) for inner in ops]
        yields = [self.slot(value) for value in terminator.operands]
        local = {slot for step in steps for slot in step.results}.union(arguments)
        live = dict.fromkeys(yields)
        for step in reversed(steps):
            for slot in (*step.reads, *step.results):
                if slot not in live:
                    live[slot] = None
                    if slot in local:
                        step.frees.append(slot)
        local.update(supplied)
        return Block(arguments, steps, yields, [slot for slot in live if slot not in local])

    def attach(self, block: Block) -> Block:
        """Note that the op being decoded runs this block."""
        self._blocks[-1].append(block)
        return block

    def step(self, op: ir.Operation) -> Step:
        name = op.name
        rule = self.rules.get(name) or self.rules.get(name.partition(".")[0], _unknown)
        self._captured.append([])
        self._blocks.append([])
        try:
            action, function = rule(op, self), None
            if isinstance(action, Pointwise):
                function = action.function
                action = self._pointwise_action(op, function)
        except FAULTS as fault:
            raise refusal(op, fault) from fault
        operands = [self.slot(value) for value in op.operands]
        captured = self._captured.pop()
        reads = list(dict.fromkeys(operands + captured)) if captured else operands
        results = [self.slot(value) for value in op.results]
        return Step(op, name, action, function, operands, results, reads, self._blocks.pop())

    def _pointwise_action(self, op: ir.Operation, function: Function) -> Function:
        if isinstance(op.results[0].type, ir.RankedTensorType):
            self.typed(op.results[0])
            function = on_tensors(function)
        return lambda frame, *operands: function(*operands)


def _unknown(op: ir.Operation, decoder: Decoder) -> Function:
    raise Fault("the simulator does not know what this op computes")
