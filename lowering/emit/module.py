"""Writes the module around the launches: the host's functions, the device, and a module for each launch."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...dialects import Device, Port
from ..index import Atom, in_order
from ..program import CORELET_UNITS, Function, Launch, Statement, Unit, core_of, free_in
from .control import ControlWriter
from .corelets import CoreletWriter
from .units import UnitWriter
from .vector_code import Compiled
from .writer import Aliases, Writer


def run_time_scalars(function: Function) -> list[Port]:
    return [port for port in function.interface.arguments if port.kind == "scalar" and port.value is None]


class ModuleWriter:
    def __init__(self, device: Device, where: str) -> None:
        self.device, self.where = device, where
        self.aliases = Aliases()
        self.functions: list[str] = []
        self.schedules: list[str] = []

    def add_function(
        self,
        name: str,
        where: str,
        function: Function,
        host: Sequence[Statement],
        compiled: dict[Launch, Compiled],
    ) -> None:
        """`name` is a printed string attribute."""
        out = Writer(self.aliases, where)
        scalars = [(out.fresh(), port.element) for port in run_time_scalars(function)]
        for var, position in function.symbols.items():
            value, element = scalars[position]
            cast = f"arith.index_cast{'ui' if element == 'i1' else ''} {value} : {element} to index"
            out.bind(var, value if element == "index" else out.define(cast))

        def call(launch: Launch) -> None:
            # A float's symbol is numbered by its position, as the vector code expects; the others follow.
            variables = in_order(free_in(launch.body) - {core_of(self.device)})
            passed = {number: scalars[number] for number in function.floats}
            symbols = {var: len(scalars) + number for number, var in enumerate(variables)}
            passed |= {number: (out.value(var.index), "index") for var, number in symbols.items()}
            callee, types = f"@local_schedule_{len(self.schedules)}", [each[1] for each in passed.values()]
            signature = f"({', '.join(types)}) -> ()"
            out.line(f"func.call {callee}({', '.join(each[0] for each in passed.values())}) : {signature}")
            self.functions.append(f"func.func private {callee}{signature} loc({self.aliases(where)})")
            self._add_schedule(
                callee, where, dict(zip(passed, types, strict=True)), symbols, launch, compiled[launch]
            )

        position = len(self.functions)
        _HostWriter(out, call).block(host)
        self.functions.insert(position, self._function(f"@{name}", scalars, "", out))

    def _function(self, name: str, arguments: Sequence[tuple[str, str]], attributes: str, out: Writer) -> str:
        out.line("func.return", where=out.default)
        where = f"loc({self.aliases(out.default)})"
        signature = ", ".join(f"{value}: {element} {where}" for value, element in arguments)
        return (
            f"func.func {name}({signature}){attributes} {{\n"
            + "\n".join(out.scopes[0].lines)
            + f"\n}} {where}"
        )

    def _add_schedule(
        self,
        name: str,
        where: str,
        types: dict[int, str],
        symbols: dict[Atom, int],
        launch: Launch,
        compiled: Compiled,
    ) -> None:
        entry, body = Writer(self.aliases, where), Writer(self.aliases, where)
        arguments = [(entry.fresh(), element) for element in types.values()]
        for number, (value, element) in zip(types, arguments, strict=True):
            entry.line(
                entry.generic("symbol.create_id", [value], f"symbol_id = {-1 - number} : si64", [element])
            )
        entry.line(f"func.call {name}_body() : () -> ()")
        for var, number in symbols.items():
            body.bind(
                var,
                body.define(
                    body.generic("symbol.create_symbol", [], f"SymbolId = {-1 - number} : i64", [], "index")
                ),
            )
        for unit in Unit:
            if unit in CORELET_UNITS:
                CoreletWriter(body, unit, launch, self.device, compiled).write()
            else:
                UnitWriter(body, unit, launch, self.device).write()
        at = f"loc({self.aliases(where)})"
        parts = [
            f"module {name} {{",
            f"func.func private {name}_body() {at}",
            self._function(name, arguments, "", entry),
            "module {",
            self._function(f"{name}_body", [], f" attributes {{grid = [{launch.cores}]}}", body),
            f"}} {at}\n}} {at}",
        ]
        self.schedules.append("\n".join(parts))

    def text(self, name: str, path: str) -> str:
        """`name` and `path` are those of the device, as printed string attributes."""
        at = f"loc({self.aliases(self.where)})"
        device = f'"ktdf_arch.device"() ({{\n}}) {{import_path = {path}, sym_name = {name}}} : () -> () {at}'
        parts = ["module {", "module {", *self.functions, f"}} {at}", device, *self.schedules, f"}} {at}"]
        return "\n".join([*self.aliases.definitions(), *parts])


class _HostWriter(ControlWriter):
    def __init__(self, writer: Writer, call: Callable[[Launch], None]) -> None:
        super().__init__(writer)
        self.call = call

    def leaf(self, statement: Statement) -> None:
        assert isinstance(statement, Launch)
        self.call(statement)
