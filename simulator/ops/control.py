"""Loops, branches and calls, for programs that may not all take the same path."""

from collections.abc import Callable, Sequence

import numpy as np
from mlir import ir

from ...dialects import StickwiseError
from ...dialects.launch import callee_of, function_name
from ..affine import read_map
from ..batch import Value, merge, take, uniform
from ..elements import Array, Fault
from ..journal import Journal
from ..program import Block, Decoder, Frame, Function, Pointwise, Rule
from .branches import branching_body
from .integers import unsigned


class _Loop:
    """The programs that are still in a loop, and the results of those that have left it."""

    def __init__(self, frame: Frame, captured: Sequence[int]) -> None:
        self.frame, self.captured = frame, captured
        self.count = len(frame.programs)
        self.members = np.arange(self.count)
        self.groups: list[Array] = []
        self.results: list[list[Value]] = []

    def keep(self, staying: Array, results: Sequence[Value], state: list[Value]) -> list[Value] | None:
        """Let go of the programs that are not staying. Gives `state` for the others, if there are any."""
        remaining = np.count_nonzero(staying)
        if remaining == len(staying):
            return state
        if not remaining:
            self.groups.append(self.members)
            self.results.append(list(results))
            return None
        leave, stay = np.flatnonzero(~staying), np.flatnonzero(staying)
        self.groups.append(self.members[leave])
        self.results.append([take(value, leave) for value in results])
        self.members, self.frame = self.members[stay], self.frame.narrowed(stay, self.captured)
        return [take(value, stay) for value in state]

    def finish(self) -> list[Value]:
        if len(self.groups) == 1:
            return self.results[0]
        return [merge(parts, self.groups, self.count) for parts in zip(*self.results, strict=True)]


def trip_counts(lower: Array, upper: Array, step: Array, *, is_unsigned: bool = False) -> Array:
    if is_unsigned:
        lower, upper, step = unsigned(lower), unsigned(upper), unsigned(step)
    runs = lower < upper
    if (runs & (step <= 0)).any():
        raise Fault(f"its step is {step.min()}, so it would never end; a step must be positive")
    span = unsigned(upper - lower)
    trips: Array = np.where(runs, (span - 1) // unsigned(step) + 1, 0)
    return trips


def _side_by_side(decoder: Decoder, body: Block, frame: Frame, index: Array, step: Array, count: int) -> bool:
    """Try `count` trips of a loop as one batch. If that fails, nothing has happened: run them in turn."""
    memory, programs = decoder.machine.memory, len(frame.programs)
    batch = frame.narrowed(np.tile(np.arange(programs), count), body.captured)
    batch.trips = np.arange(count).repeat(programs)
    indices = index + step * batch.trips.astype(index.dtype).reshape(count, programs)
    traffic = memory.bytes_read, memory.bytes_written
    journal = memory.journal = Journal()
    try:
        batch.run(body, [indices.ravel()])
    except StickwiseError:
        memory.bytes_read, memory.bytes_written = traffic
        return False
    finally:
        memory.journal = None
    journal.commit(count)
    return True


def _for(op: ir.Operation, decoder: Decoder) -> Function:
    body, machine = decoder.region(op), decoder.machine
    is_unsigned = "unsignedCmp" in op.attributes
    # A while loop, or a function that branches, could wait for ever on a store that is held back.
    may_batch = not body.yields and not body.holds(["scf.while", "func.func", "tt.func"])

    def action(frame: Frame, index: Array, upper: Array, step: Array, *initial: Value) -> list[Value]:
        nonlocal may_batch
        trips = trip_counts(index, upper, step, is_unsigned=is_unsigned)
        carried, done = list(initial), 0
        loop = _Loop(frame, body.captured)
        while (state := loop.keep(trips > done, carried, [index, step, trips, *carried])) is not None:
            index, step, trips, *carried = state
            until = int(trips.min())
            room = decoder.batch_size // len(loop.frame.programs)
            while done < until:
                count = min(room, until - done)
                if count > 1 and may_batch and frame.trips is None and not machine.communicates:
                    may_batch = _side_by_side(decoder, body, loop.frame, index, step, count)
                    count *= may_batch
                else:
                    count, carried = 1, loop.frame.run(body, [index, *carried])
                index = index + (step if count == 1 else (step * np.int64(count)).astype(step.dtype))
                done += count
                machine.tick()
        return loop.finish()

    return action


def _while(op: ir.Operation, decoder: Decoder) -> Function:
    before, after, machine = decoder.region(op, 0), decoder.region(op, 1), decoder.machine

    def action(frame: Frame, *initial: Value) -> list[Value]:
        loop = _Loop(frame, before.captured + after.captured)
        carried = list(initial)
        while True:
            condition, *passed = loop.frame.run(before, carried)
            state = loop.keep(condition, passed, passed)
            if state is None:
                return loop.finish()
            carried = loop.frame.run(after, state)
            machine.tick()

    return action


def _if(op: ir.Operation, decoder: Decoder) -> Function:
    then, otherwise = decoder.region(op, 0), decoder.region(op, 1)
    return lambda frame, condition: frame.run(then if uniform(condition) else otherwise, [])


def _switch(op: ir.Operation, decoder: Decoder) -> Function:
    default, *blocks = [decoder.region(op, index) for index in range(len(op.regions))]
    cases = dict(zip(ir.DenseI64ArrayAttr(op.attributes["cases"]), blocks, strict=True))
    return lambda frame, key: frame.run(cases.get(uniform(key), default), [])


def _execute_region(op: ir.Operation, decoder: Decoder) -> Function:
    block = decoder.region(op)
    return lambda frame: frame.run(block, [])


def function_body(function: ir.Operation, decoder: Decoder) -> Block:
    if function not in decoder.functions:
        decoder.functions[function] = None
        decoder.add(function)
        first, *others = function.regions[0].blocks
        decoder.functions[function] = branching_body(function, decoder) if others else decoder.block(first)
    block = decoder.functions[function]
    if block is None:
        raise Fault(f"@{function_name(function)} calls itself; write the recursion as a loop")
    return block


def _call(op: ir.Operation, decoder: Decoder) -> Function:
    callee = callee_of(op)
    if callee is None:
        raise Fault(f"the module does not hold the body of {op.attributes['callee']}")
    body = decoder.attach(function_body(callee, decoder))
    return lambda frame, *arguments: Frame(frame.programs, {}, frame.trips).run(body, arguments)


def _assert(op: ir.Operation, decoder: Decoder) -> Function:
    message = next((str(op.attributes[name]) for name in ("msg", "message") if name in op.attributes), "")

    def action(frame: Frame, condition: Array) -> None:
        if not condition.all():
            raise Fault(f"the assertion fails: {message}")

    return action


def _affine(choose: Callable[[Array, Array], Array]) -> Rule:
    def rule(op: ir.Operation, decoder: Decoder) -> Pointwise:
        map_ = read_map(op.attributes["map"])

        def function(*operands: Array) -> Array:
            first, *others = [np.atleast_1d(np.asarray(value, np.int64)) for value in map_(operands)]
            for other in others:
                first = choose(first, other)
            return np.asarray(first)

        return Pointwise(function)

    return rule


def no_effect(op: ir.Operation, decoder: Decoder) -> Function:
    """The rule of a hint: its results, if it has any, are its first operands."""
    count = len(op.results)
    return lambda frame, *operands: list(operands[:count])


RULES: dict[str, Rule] = {
    "scf.for": _for,
    "scf.while": _while,
    "scf.if": _if,
    "scf.index_switch": _switch,
    "scf.execute_region": _execute_region,
    "func.call": _call,
    "tt.call": _call,
    "cf.assert": _assert,
    "tt.assert": _assert,
    "affine.apply": _affine(np.minimum),
    "affine.min": _affine(np.minimum),
    "affine.max": _affine(np.maximum),
    "llvm.intr.assume": no_effect,
    "gpu.barrier": no_effect,
}
