"""Handlers for queues and signals, which carry time and ordering from one unit to another."""

from __future__ import annotations

from .control import Addressed, Timed, address_of, proceed, refuse, spend, stop
from .language import STICK, WORD, copy, join, outlined, poke
from .state import (
    CLOCK_LANES,
    EPOCH,
    MESSAGE_HEAD,
    SPANS,
    TRACING,
    Channel,
    Message,
    Span,
    Status,
    Unit,
)


class Exchange(Timed):
    slot: int
    kind: int  # A number for the vector's type.


class Signal(Addressed):
    """Its address is the peer's position in the core."""

    waits: int


@outlined
def close_span(unit: Unit, resumption: int) -> None:
    """Add the work since the last wait to the timeline. A full timeline halves its resolution."""
    if unit.busy > unit.span_busy:
        span = Span(unit.spans + unit.span_count * Span.SIZE)
        span.start = unit.span_start
        span.end = unit.time
        span.busy = unit.busy - unit.span_busy
        unit.span_count += 1
    unit.span_start = resumption
    unit.span_busy = unit.busy
    if unit.span_count == SPANS:
        unit.span_count = 0
        unit.gap = min(2 * unit.gap, unit.time)
        while unit.span_count < SPANS // 2:
            span = Span(unit.spans + unit.span_count * Span.SIZE)
            first = Span(unit.spans + 2 * unit.span_count * Span.SIZE)
            second = Span(first.address + Span.SIZE)
            span.start = first.start
            span.end = second.end
            span.busy = first.busy + second.busy
            unit.span_count += 1


def wait_until(unit: Unit, time: int) -> None:
    if TRACING:  # noqa: SIM102 (the compiler folds only a bare constant)
        if time - unit.time > unit.gap or unit.busy == unit.span_busy:
            close_span(unit, max(unit.time, time))
    unit.time = max(unit.time, time)


def following(channel: Channel, message: Message) -> Message:
    if message.address + channel.stride == channel.end:
        return Message(channel.first)
    return Message(message.address + channel.stride)


def payload(message: Message) -> int:
    return message.address + MESSAGE_HEAD + CLOCK_LANES * WORD


def post(unit: Unit, channel: Channel, time: int) -> None:
    """Publish the message at the tail: all that the unit has done, or knows of, precedes it."""
    message = channel.tail
    message.time = time
    copy(message.address + MESSAGE_HEAD, unit.clock, CLOCK_LANES * WORD)
    poke(message.address + MESSAGE_HEAD + unit.lane, unit.stamp | (EPOCH - 1))
    unit.stamp += EPOCH
    channel.tail = following(channel, message)
    channel.count += 1
    unit.core.ready |= channel.peers


def take(unit: Unit, channel: Channel) -> None:
    message = channel.head
    wait_until(unit, message.time)
    message.time = unit.time
    join(unit.clock, message.address + MESSAGE_HEAD, CLOCK_LANES)
    channel.head = following(channel, message)
    channel.count -= 1
    unit.core.ready |= channel.peers


def enqueue(unit: Unit, queue: Channel, kind: int) -> None:
    """Send the vector that is already at the tail, once its place in the queue has become free."""
    queue.tail.kind = kind
    wait_until(unit, queue.tail.time)
    post(unit, queue, unit.time)


def send(op: Exchange, unit: Unit) -> int:
    queue = unit.outbox
    if queue.count == queue.depth:
        return stop(op, unit, Status.QUEUE_FULL)
    spend(op, unit)
    copy(payload(queue.tail), unit.address + op.slot, STICK)
    enqueue(unit, queue, op.kind)
    return proceed(op, unit)


def receive(op: Exchange, unit: Unit) -> int:
    queue = unit.inbox
    if not queue.count:
        return stop(op, unit, Status.QUEUE_EMPTY)
    if queue.head.kind != op.kind:
        return refuse(op, unit, Status.WRONG_VECTOR, queue.head.kind)
    spend(op, unit)
    copy(unit.address + op.slot, payload(queue.head), STICK)
    take(unit, queue)
    return proceed(op, unit)


def signals(unit: Unit, sender: int, receiver: int) -> Channel:
    return Channel(unit.core.signals + (sender * unit.core.unit_count + receiver) * Channel.SIZE)


def send_signal(op: Signal, unit: Unit) -> int:
    if unit.burst:
        return stop(op, unit, Status.TRANSFERRING)
    channel = signals(unit, unit.position, address_of(op, unit))
    if channel.count == channel.depth:
        return refuse(op, unit, Status.SIGNALS_PILED_UP, channel.address)
    if op.waits:
        wait_until(unit, unit.landed)
    post(unit, channel, max(unit.time, unit.landed))
    return proceed(op, unit)


def receive_signal(op: Signal, unit: Unit) -> int:
    if unit.burst:
        return stop(op, unit, Status.TRANSFERRING)
    peer = address_of(op, unit)
    channel = signals(unit, peer, unit.position)
    if not channel.count:
        return refuse(op, unit, Status.NO_SIGNAL, peer)
    take(unit, channel)
    return proceed(op, unit)


def finish(op: Timed, unit: Unit) -> int:
    if unit.burst:
        return stop(op, unit, Status.TRANSFERRING)
    if TRACING:
        close_span(unit, unit.time)
    return stop(op, unit, Status.FINISHED)
