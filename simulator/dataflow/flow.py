"""Rules for `scf`: loops and branches that carry scalars and vectors."""

from collections.abc import Sequence

from ..elements import Fault
from .code import Linear, Op, Scalar, bounds, effort
from .native.language import STICK
from .nodes import Block, Node, Value
from .scalars import narrow, unsigned
from .thread import Rule, Thread, Vector


def _slots(thread: Thread, node: Node, values: Sequence[Value]) -> list[int]:
    """Slots for values that cross the op's region boundaries."""
    live = node.live.union(node.captured)
    thread.detach(live.union(node.operands), thread.registers)
    slots: list[int] = []
    for value in values:
        if value.kind.shape is not None:
            raise Fault("a view cannot be carried or yielded; carry its start address instead")
        slots.append(thread.free_slot(value, live, slots) if value.kind.lanes else thread.code.allocate())
    return slots


def _bind(thread: Thread, values: Sequence[Value], slots: Sequence[int]) -> None:
    for value, slot in zip(values, slots, strict=True):
        thread.held[value] = Vector(slot) if value.kind.lanes else thread.code.variable(slot)


def _assign(thread: Thread, slots: Sequence[int], values: Sequence[Value]) -> None:
    """Copy all at once: a value that reads another's destination is put aside first."""
    code = thread.code
    vectors: list[tuple[int, int, int]] = []
    words: list[tuple[int, Scalar]] = []
    for slot, value in zip(slots, values, strict=True):
        others = set(slots) - {slot}
        if value.kind.lanes:
            source, size = thread.slot(value), value.kind.sticks * STICK
            if source in others:
                thread.copy(aside := code.allocate(size), source, size)
                source = aside
            vectors.append((slot, source, size))
        else:
            word = thread.scalar(value)
            if isinstance(word, Linear) and any(variable.slot in others for variable in word.terms):
                code.assign(aside := code.allocate(), word)
                word = code.variable(aside)
            words.append((slot, word))
    for slot, source, size in vectors:
        if slot != source:
            thread.copy(slot, source, size)
    for slot, word in words:
        code.assign(slot, word)


def _body(thread: Thread, node: Node, block: Block, slots: Sequence[int]) -> None:
    """Run a block, and put what its terminator passes on into `slots`."""
    if not block.nodes:
        return
    *nodes, terminator = block.nodes
    passed = terminator.operands[len(terminator.operands) - len(slots) :]
    thread.wishes.update(zip(passed, slots, strict=True))
    thread.run(nodes)
    thread.code.node = node
    _assign(thread, slots, passed)


def _unless(thread: Thread, condition: Value, target: Op) -> None:
    """Jump if an i1 is false. True is -1."""
    code = thread.code
    code.jump_unless_less(code.hold(thread.scalar(condition)).slot, code.hold(0).slot, target)


def _for(thread: Thread, node: Node) -> None:
    (block,) = node.blocks
    counter, *carried = block.arguments
    limits = thread.scalars(node.operands[:3])
    if node.attribute("unsignedCmp") is not None:
        limits = [unsigned(limit, counter.kind.element) for limit in limits]
        for limit in limits:
            if bounds(limit)[0] < 0:
                thread.code.check(limit, 1 << 62, "its unsigned bound {} is too large")
    slots = _slots(thread, node, carried)
    _assign(thread, slots, node.operands[3:])
    with thread.code.counting(*limits) as position:
        thread.held[counter] = narrow(thread, position, counter.kind.element)
        _bind(thread, carried, slots)
        _body(thread, node, block, slots)
    _bind(thread, node.results, slots)


def _if(thread: Thread, node: Node) -> None:
    code, (then, otherwise) = thread.code, node.blocks
    slots = _slots(thread, node, node.results)
    second, done = Op(None), Op(None)
    with code.scope():
        _unless(thread, node.operands[0], second)
        with code.scope():
            _body(thread, node, then, slots)
            if otherwise.nodes:
                code.jump(done)
        with code.scope():
            code.place(second)
            _body(thread, node, otherwise, slots)
        code.place(done)
    _bind(thread, node.results, slots)


def _while(thread: Thread, node: Node) -> None:
    code, (before, after) = thread.code, node.blocks
    slots = _slots(thread, node, [*before.arguments, *after.arguments])
    entering, leaving = slots[: len(before.arguments)], slots[len(before.arguments) :]
    _assign(thread, entering, node.operands)
    head, done = Op(None), Op(None)
    with code.scope():
        code.place(head)
        _bind(thread, before.arguments, entering)
        _body(thread, node, before, leaving)
        _unless(thread, before.nodes[-1].operands[0], done)
        with code.scope():
            _bind(thread, after.arguments, leaving)
            _body(thread, node, after, entering)
        code.jump(head, weight=effort(code.ops))
    code.place(done)
    _bind(thread, node.results, leaving)


RULES_OF_FLOW: dict[str, Rule] = {"scf.for": _for, "scf.if": _if, "scf.while": _while}
