"""Writes vector code three times over: each unit of a corelet takes its share of every step.

All three follow one order, so their queues can never deadlock.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...dialects import Device
from ..elements import lanes_of, stored
from ..index import Index, constant
from ..operations import RULES, Form
from ..program import Fetch, Launch, Literal, Nest, Statement, Unit
from .registers import Spot, Step
from .units import UnitWriter, address_of
from .vector_code import Code, Compiled, Repeat
from .writer import Writer, braced

_CONVERSIONS = ("extui", "sitofp", "uitofp", "fptosi", "fptoui", "bitcast")
_SHARES = {Unit.LOAD: ("load", "spill"), Unit.STORE: ("store", "spill")}


class CoreletWriter(UnitWriter):
    def __init__(
        self, writer: Writer, unit: Unit, launch: Launch, device: Device, compiled: Compiled
    ) -> None:
        super().__init__(writer, unit, launch, device)
        self.compiled = compiled
        # Of the code in hand: its lanes, and its first register for opaque ops.
        self.count, self.scratch = 0, 0
        self.values: dict[int, tuple[str, str]] = {}  # each one's name and element type

    def prologue(self) -> None:
        for self.count, steps in self.compiled.prologue:  # noqa: B020
            self._code([steps])

    def leaf(self, statement: Statement) -> None:
        if isinstance(statement, Nest | Literal):
            self.out.where = statement.where
            self.count, self.scratch, code = self.compiled.code[statement]
            self._code(code)
        elif isinstance(statement, Fetch) and self.unit is Unit.COMPUTE:
            # The vector unit sees no memory but its registers, so the value goes through one of those.
            element, register = stored(statement.buffer.element), self.compiled.registers - 1
            self.count, self.out.where = lanes_of(element), statement.where
            self._set(self._receive(element), element, register)
            view, memref = self._registers(element)
            value = self.out.define(f"affine.load {view}[{register}, 0] : {memref}")
            self.out.bind(statement.var, self.out.define(f"arith.index_cast {value} : {element} to index"))
        else:
            super().leaf(statement)
            if isinstance(statement, Fetch) and self.unit is Unit.LOAD and Unit.COMPUTE in statement.units:
                element = stored(statement.buffer.element)
                self.count = lanes_of(element)
                self._load(Spot(statement.buffer, statement.buffer.flat(statement.indices), 0, 1), element)

    def _has_share(self, code: Sequence[Code]) -> bool:
        return self.unit is Unit.COMPUTE or any(
            self._has_share(each.body)
            if isinstance(each, Repeat)
            else any(step.op in _SHARES[self.unit] for step in each)
            for each in code
        )

    def _code(self, code: Sequence[Code]) -> None:
        out = self.out
        for each in code:
            if not isinstance(each, Repeat):
                for step in each:
                    self._step(step)
            elif self._has_share(each.body):
                start, stop, by = map(out.value, (each.start, each.stop, constant(each.step)))
                with out.scope() as lines:
                    out.bind(each.var, counter := out.fresh())
                    self._code(each.body)
                    out.line("scf.yield")
                out.line(f"scf.for {counter} = {start} to {stop} step {by} {braced(lines)}")

    def _step(self, step: Step) -> None:
        if self.unit is Unit.COMPUTE:
            outer, self.out.where = self.out.where, step.where or self.out.where
            self.values[step.result] = self._compute(step, [self.values[arg] for arg in step.args]), step.type
            self.out.where = outer
        elif self.unit is Unit.LOAD and step.op == "load":
            self._load(step.data, step.type)
        elif self.unit is Unit.LOAD and step.op == "spill":
            self.await_signal(self.peer(Unit.STORE))
        elif self.unit is Unit.STORE and step.op in ("store", "spill"):
            self._store(step.data, step.type)
            if step.op == "spill":
                self.send_signal(self.peer(Unit.LOAD))

    def _vector(self, element: str, count: int = 0) -> str:
        return f"vector<{count or self.count}x{element}>"

    def _op(self, name: str, operands: Sequence[tuple[str, str]], attributes: str, result: str = "()") -> str:
        """Operands are pairs of a value and its type."""
        text = self.out.generic(
            name, [each[0] for each in operands], attributes, [each[1] for each in operands], result
        )
        if result != "()":
            return self.out.define(text)
        self.out.line(text)
        return ""

    def _access(
        self,
        side: str,
        view: tuple[str, str],
        at: tuple[str, list[str]],
        element: str,
        count: int,
        value: str = "",
    ) -> str:
        """A `vector_load` or `vector_store` of `count` lanes along the view's last dim."""
        (subscripts, operands), vector = at, self._vector(element, count)
        lanes = self.lanes(side, count, view[1].count("x"))
        attributes = f"affine_map = {self.out.map(len(operands), subscripts)}, {lanes}"
        indices = [(operand, "index") for operand in operands]
        if side == "store":
            return self._op("agen.vector_store", [(value, vector), view, *indices], attributes)
        attributes += f", operandSegmentSizes = array<i32: 1, {len(operands)}, 0>"
        return self._op("agen.vector_load", [view, *indices], attributes, vector)

    def _scratchpad(self, side: str, spot: Spot, element: str, value: str = "") -> str:
        count = spot.length or self.count
        subscript, operands = self.out.linear(address_of(spot.buffer, spot.start, element))
        if spot.stride == 1 or count == 1:
            memref, layout = f"memref<?x{element}>", "d0"
        else:
            memref, layout, subscript = (
                f"memref<?x{count}x{element}>",
                f"d0 + d1 * {spot.stride}",
                f"{subscript}, 0",
            )
        view = self.view(self.scratchpad(), memref, layout), memref
        return self._access(side, view, (subscript, operands), element, count, value)

    def _shuffle(self, value: str, element: str, count: int, lanes: int) -> str:
        """The first lanes of a vector as one of another length. Further lanes repeat real ones."""
        if count == lanes:
            return value
        pattern = list(range(min(count, lanes))) + [0] * (lanes - count if lanes % count else 0)
        return self._rearranged([(value, self._vector(element, count))], pattern, element, lanes)

    def _rearranged(
        self, operands: Sequence[tuple[str, str]], pattern: Sequence[int], element: str, lanes: int
    ) -> str:
        indices = self.out.alias(f"[{', '.join(f'{lane} : i32' for lane in pattern)}]")
        attributes = f"indices = {indices}, repetition = {lanes // len(pattern)} : i32"
        attributes += f", operandSegmentSizes = array<i32: 1, {len(operands) - 1}, 0, 0>"
        return self._op("vectorchain.shuffle", operands, attributes, self._vector(element, lanes))

    def _load(self, spot: Spot, element: str) -> None:
        value = self._shuffle(
            self._scratchpad("load", spot, element), element, spot.length or self.count, self.count
        )
        self._send(Unit.COMPUTE, value, element)

    def _store(self, spot: Spot, element: str) -> None:
        value = self._shuffle(self._receive(element), element, self.count, spot.length or self.count)
        self._scratchpad("store", spot, element, value)

    def _send(self, unit: Unit, value: str, element: str) -> str:
        return self._op("dataflow.send", [(self.peer(unit), "index"), (value, self._vector(element))], "")

    def _receive(self, element: str) -> str:
        sender = self.peer(Unit.LOAD if self.unit is Unit.COMPUTE else Unit.COMPUTE)
        return self._op("dataflow.receive", [(sender, "index")], "", self._vector(element))

    def _registers(self, element: str) -> tuple[str, str]:
        memref = f"memref<{self.compiled.registers}x{lanes_of(element)}x{element}>"
        return self.view(self.memory("sfu_reg"), memref, f"d0 * {lanes_of(element)} + d1"), memref

    def _get(self, element: str, register: int) -> str:
        return self._access("load", self._registers(element), (f"{register}, 0", []), element, self.count)

    def _set(self, value: str, element: str, register: int) -> str:
        return self._access(
            "store", self._registers(element), (f"{register}, 0", []), element, self.count, value
        )

    def _bits(self, bits: Sequence[int], element: str, attributes: str = "") -> str:
        value = self.out.alias(f"[{', '.join(map(str, bits))}]")
        return self._op(
            "vectorchain.constant_bitstream",
            [],
            f"{attributes}value = {value}",
            self._vector(element, len(bits)),
        )

    def _leaf(self, step: Step) -> str:
        element, data = step.type, step.data
        if step.op == "load":
            return self._receive(element)
        if step.op == "get":
            return self._get(element, data)
        if step.op == "lanes":
            return self._bits([*data, *data[:1] * (self.count - len(data))], element)
        if step.op == "splat":
            assert isinstance(data, Index)
            scalar = self.out.define(f"arith.index_cast {self.out.value(data)} : index to {element}")
            operands = [(self._bits([0], element), self._vector(element, 1)), (scalar, element)]
            return self._rearranged(operands, [-1], element, self.count)
        one = (
            self._bits([data], element)
            if step.op == "const"
            else self._bits([-1 - data], element, "is_symbol = true, ")
        )
        return self._shuffle(one, element, 1, self.count)

    def _compute(self, step: Step, args: Sequence[tuple[str, str]]) -> str:
        if not args:
            return self._leaf(step)
        if step.op in ("store", "spill"):
            return self._send(Unit.STORE, *args[0])
        if step.op == "set":
            return self._set(*args[0], step.data)
        operands, result = [(name, self._vector(element)) for name, element in args], self._vector(step.type)
        if step.op == "rotate":
            return self._op(
                "vectorchain.rotate",
                [*operands, (self.out.constant(step.data), "index")],
                "right_shift = false",
                result,
            )
        rule, identity = RULES[step.op], self.out.map(1, "d0")
        if rule.form is Form.OPAQUE:
            return self._opaque(step, args)
        attributes = {
            Form.BINARY: f"binary_op = #vectorchain<binary_operator {rule.operator}>, "
            f"op_specific_map = {identity}",
            Form.MAC: f"reduction_map = {identity}",
            Form.COMPARE: f"compare_op = #vectorchain<element_wise_compare_operator compare_{step.data}>",
        }
        assert rule.form is not Form.REWRITTEN
        return self._op(rule.form.value, operands, attributes.get(rule.form, ""), result)

    def _opaque(self, step: Step, args: Sequence[tuple[str, str]]) -> str:
        for number, arg in enumerate(args):
            self._set(*arg, self.scratch + number)
        parameters = f'lanes = "{self.count}", type = "{args[0][1]}"'
        parameters += f', result_type = "{step.type}"' if step.op in _CONVERSIONS else ""
        operands = ", ".join(
            f'{name} = "R{self.scratch + number}"' for number, name in enumerate("abc"[: len(args)])
        )
        attributes = (
            f'func_name = "{step.op}", parameter_dictionary = {{{parameters}}}, '
            f"read_only_register_dictionary = {{{operands}}}, "
            f'read_write_register_dictionary = {{out = "R{self.scratch}"}}'
        )
        self._op("dataflow.opaque", [], attributes)
        return self._get(step.type, self.scratch)
