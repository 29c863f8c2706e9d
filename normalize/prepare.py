"""Checks what the flags and markers state, and writes it into the IR for the later passes."""

from dataclasses import replace as changed

from mlir import ir

from ..dialects import (
    INTERFACE,
    Interface,
    Port,
    Statement,
    StickwiseError,
    describe,
    entry_function,
    enum_word,
    function_type,
    functions,
    ktdp,
    launch_grid,
    read_interface,
    runtime_argument_type,
    stated_layouts,
    write_interface,
)
from ..dialects.markers import MARKER
from ..indexing import Layout, LayoutError
from . import attributes
from .builder import Builder, i64
from .calls import flatten, pending
from .ops import LAYOUT, block_of, integer, itemsize, nested, producer, replace, uses
from .options import Options


def prepare(module: ir.Operation, options: Options) -> None:
    flatten(module)
    named = options.layouts or options.bind or options.function
    entry = entry_function(module, options.function) if named else None
    for func in functions(module):
        if INTERFACE in func.attributes and (entry is None or func == entry):
            _check_unchanged(func, options)
    for func in pending(module):
        if entry is not None and func == entry:
            _prepare(func, options)
        elif attributes.PENDING_INTERFACE not in func.attributes:
            _prepare(
                func,
                changed(options, layouts=None, bind=None, grid=None if options.function else options.grid),
            )


def _prepare(func: ir.Operation, options: Options) -> None:
    grid = launch_grid(func, options.grid)
    if grid is not None:
        func.attributes["grid"] = ir.ArrayAttr.get([i64(extent) for extent in grid])
    interface = describe(func, options.layouts, options.bind)
    _write_layouts(func, stated_layouts(func, options.layouts, options.bind), options.allow_any_stick)
    if options.data_layout == "host":
        func.attributes[attributes.DATA_LAYOUT] = ir.StringAttr.get("host")
    write_interface(func, _canonical(func, interface, options.data_layout))
    attributes.rename(func, INTERFACE, attributes.PENDING_INTERFACE)

    build = Builder(func)
    _unwrap_runtime_arguments(func, build)
    for argument, port in zip(build.entry.arguments, interface.arguments, strict=True):
        if port.value is not None:
            argument.replace_all_uses_with(build.constant(port.value, argument.type))
    if grid is not None:
        _read_grid(func, build)


def _write_layouts(func: ir.Operation, statements: list[Statement], allow_any_stick: bool) -> None:
    signature = function_type(func)
    arguments = attributes.port_attributes(func, "arg", len(signature.inputs))
    results = attributes.port_attributes(func, "res", len(signature.results))
    for port in arguments + results:
        port.pop(LAYOUT, None)
    for target, text, where, _, shape, element in statements:
        attr = ir.StringAttr.get(str(attributes.read(text, shape, element, where, allow_any_stick)))
        if isinstance(target, int):
            results[target][LAYOUT] = attr
        elif (op := producer(target)) is not None:
            op.attributes[LAYOUT] = attr
            if MARKER in op.attributes:
                del op.attributes[MARKER]
        elif isinstance(target.type, ir.RankedTensorType):
            arguments[ir.BlockArgument(target).arg_number][LAYOUT] = attr
    for marker in {statement.op for statement in statements if statement.op is not None}:
        marker.erase()
    attributes.set_port_attributes(func, "arg", arguments)
    attributes.set_port_attributes(func, "res", results)


def _canonical(func: ir.Operation, interface: Interface, data_layout: str) -> Interface:
    """With every layout in one spelling, the default ones included."""

    def spelled(port: Port, layout: Layout | None = None) -> Port:
        if layout is None and port.layout is not None:
            layout = Layout.parse(port.layout, port.shape or (), itemsize(ir.Type.parse(port.element)), True)
        return changed(port, layout=None if layout is None else str(layout))

    return Interface(
        tuple(map(spelled, interface.arguments, attributes.port_layouts(func, "arg"))),
        tuple(map(spelled, interface.results, attributes.port_layouts(func, "res"))),
        tuple(map(spelled, interface.globals)),
        data_layout,
    )


def _unwrap_runtime_arguments(func: ir.Operation, build: Builder) -> None:
    """A `!ktdp.runtime_arg` becomes its scalar, and its constraints become constants."""
    for argument in build.entry.arguments:
        described = runtime_argument_type(argument.type)
        if described is None:
            continue
        for user, _ in uses(argument):
            if user.name != "ktdp.runtime_arg_extract":
                raise StickwiseError(
                    f"{user.name}: read a runtime argument with ktdp.runtime_arg_extract", user
                )
            kind = enum_word(user, "kind") or "value"
            replace(
                user, [argument if kind == "value" else build.constant(described[1][kind], user.result.type)]
            )
        argument.set_type(described[0])
        signature = ir.FunctionType.get(list(build.entry.arguments.types), function_type(func).results)
        func.attributes["function_type"] = ir.TypeAttr.get(signature)


def _read_grid(func: ir.Operation, build: Builder) -> None:
    """One op gives all of a program's coordinates, and the grid's extents are constants."""
    ids: list[ir.Value] = []
    for op in nested(func):
        name = op.name
        if name == "tt.get_num_programs":
            replace(op, [build.constant(build.grid[integer(op, "axis")], op.result.type)])
        elif name in ("tt.get_program_id", "ktdp.get_compute_tile_id"):
            start = ir.InsertionPoint.at_block_begin(block_of(func))
            ids = ids or ktdp.tile_id(len(build.grid), loc=op.location, ip=start)
            if name == "tt.get_program_id":
                replace(
                    op,
                    [build.before(op).value("arith.index_cast", [ids[integer(op, "axis")]], op.result.type)],
                )
            else:
                replace(op, ids[: len(op.results)])


def _check_unchanged(func: ir.Operation, options: Options) -> None:
    """A normal form may be given the flags that made it, but no others: its types follow from them."""
    interface = read_interface(func)
    assert interface is not None
    ports = {port.name: port for port in (*interface.arguments, *interface.results, *interface.globals)}
    ports |= {f"arg{port.position}": port for port in interface.arguments}

    def has_layout(port: Port, text: str) -> bool:
        try:
            size = itemsize(ir.Type.parse(port.element))
            return str(Layout.parse(str(text), port.shape or (), size, True)) == port.layout
        except LayoutError:
            return False

    layouts, bind = options.layouts or {}, options.bind or {}
    others = [
        f"the layout of {k}"
        for k, text in layouts.items()
        if k not in ports or not has_layout(ports[k], text)
    ]
    others += [f"the value of {k}" for k, value in bind.items() if k not in ports or ports[k].value != value]
    if launch_grid(func, options.grid) != launch_grid(func):
        others.append("the grid")
    if others:
        raise StickwiseError(
            f"this function is already normalized, so {others[0]} cannot change; give it with the source",
            func,
        )
