"""Handlers that apply one lane-wise op to slots: to a stick of lanes, or to a scalar."""

from __future__ import annotations

from dataclasses import dataclass

from .control import Instruction
from .lanes import BITS, FLOATS, RULES, UNIT_RULES, Lanes, Rule, Writer
from .language import STICK, goto


class Apply(Instruction):
    out: int
    a: int
    b: int
    c: int


OPERANDS = ("a", "b", "c")


@dataclass(frozen=True)
class Kernel:
    """A vector kernel computes as many lanes as fit a stick in its widest type.

    A scalar's slot is a word: an integer is sign-extended to fill it, and a float is its bits.
    """

    name: str
    operands: tuple[str, ...]
    result: str
    predicate: str | None = None
    scalar: bool = False

    @property
    def lanes(self) -> int:
        return 1 if self.scalar else 8 * STICK // max(BITS[kind] for kind in (*self.operands, self.result))

    @property
    def rule(self) -> Rule:
        return RULES.get(self.name) or UNIT_RULES[self.name]

    @property
    def steps(self) -> int:
        return self.lanes if self.rule.serial else 1

    def define(self) -> tuple[str, list[str]]:
        """The handler's signature and body, and the declarations that it needs."""
        rule, w = self.rule, Writer(self.lanes // self.steps)
        w.lines += [
            "%op = llvm.inttoptr %instruction : i64 to !llvm.ptr",
            "%slots = llvm.inttoptr %unit : i64 to !llvm.ptr",
            *(f"%c{n} = arith.constant {n} : i64" for n in sorted({0, 1, self.lanes, Apply.SIZE})),
        ]
        fields = dict(zip(OPERANDS, self.operands, strict=False)) | {"out": self.result}
        for name in fields:
            place = w.emit(f"llvm.getelementptr %op[{Apply.OFFSETS[name]}] {_STEP}i8", "")
            offset = w.emit(f"llvm.load {place.name} : !llvm.ptr -> i64", "")
            w.lines.append(f"%{name} = llvm.getelementptr %slots[{offset.name}] {_INDEXED}i8")
        # A loop keeps a serial op from being compiled once for each lane.
        loops = self.steps > 1
        w.lines.append(f"scf.for %lane = %c0 to %c{self.lanes} step %c1 : i64 {{" if loops else "")
        lane = "%lane" if loops else "%c0"
        places = {
            name: w.emit(f"llvm.getelementptr %{name}[{lane}] {_INDEXED}i{max(8, BITS[kind])}", kind)
            for name, kind in fields.items()
        }
        out = places.pop("out")
        parameters = [self.result] if rule.converts_to else [self.predicate] if rule.predicates else []
        result = rule.build(w, *(self._load(w, place) for place in places.values()), *parameters)
        result = self._stored(w, result)
        w.lines.append(
            f"llvm.store {result.name}, {out.name} {_UNALIGNED} : {w.type(result.element)}, !llvm.ptr"
        )
        w.lines += [
            "}" if loops else "",
            f"%next = arith.addi %instruction, %c{Apply.SIZE} : i64",
            "%there = llvm.inttoptr %next : i64 to !llvm.ptr",
            goto.text.format("%next", "%unit", p0="%there").replace("$", "%goto"),
        ]
        return "(%instruction: i64, %unit: i64) -> i64 {\n" + "\n".join(w.lines) + "\n}", w.declarations

    def _load(self, w: Writer, place: Lanes) -> Lanes:
        held = "i8" if place.element == "i1" else place.element
        value = w.emit(f"llvm.load {place.name} {_UNALIGNED} : !llvm.ptr -> {w.type(held)}", held)
        return w.cast("trunci", value, place.element)

    def _stored(self, w: Writer, result: Lanes) -> Lanes:
        if self.scalar:
            return w.resize(w.bits(result), "i64", signed=result.element not in FLOATS)
        if result.element != "i1":
            return result
        one = {"f16": 0x3C00, "bf16": 0x3F80, "f32": 0x3F800000}.get(self.result, 1)
        model = Lanes("", f"i{BITS[self.result]}")
        return w.select(result, w.like(model, one), w.like(model, 0))


_STEP = ": (!llvm.ptr) -> !llvm.ptr, "
_INDEXED = ": (!llvm.ptr, i64) -> !llvm.ptr, "
_UNALIGNED = "{alignment = 1 : i64}"
