"""Rules for queues and signals."""

from ..elements import Fault
from .accesses import LOAD
from .code import Op
from .native import channels, control, memories
from .native.jit import Routine
from .native.language import STICK
from .nodes import Kind, Node
from .places import CHAIN, HANDLE, RECEIVES_FROM, SENDS_TO, Place, units_per_core
from .thread import Rule, Thread, Vector


def _queue(thread: Thread, node: Node, kind: Kind, sends: bool) -> dict[str, int]:
    """Check that the op names its unit's neighbour, and return the fields of its instruction."""
    neighbour = (SENDS_TO if sends else RECEIVES_FROM).get(thread.role)
    peers = thread.places(node.operands[0])
    for unit, peer in zip(thread.units, peers or (), strict=False):
        if peer != (neighbour, unit.core, unit.corelet):
            ends = (unit, peer) if sends else (peer, unit)
            raise Fault(f"there is no datapath from {ends[0]} to {ends[1]}; within a corelet, {CHAIN}")
    if neighbour is None:
        raise Fault(f"there is no datapath: the {thread.role} has no such queue; {CHAIN}")
    if peers is None:
        handles = [HANDLE + Place(neighbour, *unit[1:]).number(thread.shared.device) for unit in thread.units]
        difference = thread.scalar(node.operands[0]) - thread.code.per_unit(handles)
        thread.code.check(difference, 1, f"there is no datapath: its peer is not its corelet's {neighbour}")
    if not 0 < kind.size <= STICK:
        raise Fault(f"a queue carries one stick at a time, and {kind} is wider")
    kinds = thread.shared.vector_kinds
    return {"kind": kinds.setdefault(kind, len(kinds)), "cycles": thread.code.take_cycles()}


def _fused(makers: tuple[Op, ...]) -> Routine | None:
    """The one handler for a send of what a load, or a load and a splat, has just made."""
    match makers:
        case [Op(handler)] if handler == LOAD:
            return Routine(memories.feed, (("WIDTH", STICK),))
        case [Op(handler, load), Op(Routine(control.splat, width), splat)] if handler == LOAD:
            return (
                Routine(memories.feed, (*width, ("SPLATS", 1))) if splat["source"] == load["slot"] else None
            )
    return None


def _send(thread: Thread, node: Node) -> None:
    value = node.operands[1]
    fields = _queue(thread, node, value.kind, sends=True)
    makers = thread.absorb(value, node)
    if handler := _fused(makers):
        del thread.code.ops[len(thread.code.ops) - len(makers) + 1 :]
        makers[0].handler, makers[0].sender = handler, node
        makers[0].fields |= fields
    else:
        thread.code.emit(channels.send, slot=thread.slot(value), **fields)


def _receive(thread: Thread, node: Node) -> None:
    fields = _queue(thread, node, node.results[0].kind, sends=False)
    slot = thread.result_slot(node)
    thread.code.emit(channels.receive, slot=slot, **fields)
    thread.define(node, Vector(slot))


def _signal(thread: Thread, node: Node) -> None:
    if not thread.units:
        raise Fault("the host neither sends nor receives signals")
    code, count = thread.code, units_per_core(thread.shared.device)
    if peers := thread.places(node.operands[0]):
        for unit, peer in zip(thread.units, peers, strict=True):
            if not peer.is_unit or peer.core != unit.core:
                raise Fault(f"there is no datapath between {unit} and {peer}; signals join units of one core")
        position = code.per_unit([peer.position for peer in peers])
    else:
        firsts = code.per_unit([HANDLE + unit.core * count for unit in thread.units])
        position = thread.scalar(node.operands[0]) - firsts
        code.check(position, count, "there is no datapath: its peer is no unit of the same core")
    code.charge()
    handler = channels.send_signal if node.name == "dataflow.sync_send" else channels.receive_signal
    code.emit(handler, waits=node.number("wait_immediately_for_async_transfers"), **code.addressing(position))


RULES_OF_MESSAGES: dict[str, Rule] = {
    "dataflow.send": _send,
    "dataflow.receive": _receive,
    "dataflow.sync_send": _signal,
    "dataflow.sync_recv": _signal,
}
