"""Short ways to write DFIR by hand, and to run it."""

import numpy as np
from stickwise.dialects import parse
from stickwise.simulator.dataflow import Segment, execute
from stickwise.simulator.elements import dtype_of

IDENTITY = "affine_map<(l) -> (l)>"
UNITS = ("mnilu", "l1lu", "sfu", "l1su", "mnisu")
OUT = 1 << 20  # The byte address of the second array.


def lanes_of(element):
    return 128 // dtype_of(element).itemsize


def span(count):
    return f"affine_set<(l) : (l >= 0, {count - 1} - l >= 0)>"


def view(name, memory, element="f16", start="%c0", layout=IDENTITY, shape="?"):
    return f"{name} = dataflow.get_logical_memory_view {memory}, {start} {{layout_map = {layout}}} : index, index, memref<{shape}x{element}>\n"


def load(name, source, at, lanes=64, element="f16", shape="?"):
    return f"{name} = agen.vector_load {source}[{at}] {{load_set = {span(lanes)}, load_order = {IDENTITY}}} : memref<{shape}x{element}>, vector<{lanes}x{element}>\n"


def store(name, target, at, lanes=64, element="f16", shape="?"):
    return f"agen.vector_store {name}, {target}[{at}] {{store_set = {span(lanes)}, store_order = {IDENTITY}}} : memref<{shape}x{element}>, vector<{lanes}x{element}>\n"


def transfer(source, origin, target, destination, sticks=1, element="f16", lanes=None):
    """`sticks` is a number, or the name of an index."""
    lanes = lanes or lanes_of(element)
    step = f"affine_map<(t) -> (t * {lanes})>"
    symbols, times = (
        (sticks, "affine_set<(t)[n] : (t >= 0, n - 1 - t >= 0)>")
        if isinstance(sticks, str)
        else ("", span(sticks))
    )
    return (
        f"agen.composite_load_and_store src:{source}[{origin}] dst:{target}[{destination}] time_symbols({symbols}), load_iv(%moved : vector<{lanes}x{element}>) "
        f"{{load_set = {span(lanes)}, load_order = {IDENTITY}, load_time_addr_map = {step}, store_set = {span(lanes)}, store_order = {IDENTITY}, "
        f"store_time_addr_map = {step}, time_order = {IDENTITY}, time_set = {times}}} {{ agen.yield }} : memref<?x{element}>, memref<?x{element}>\n"
    )


def send(name, to, lanes=64, element="f16"):
    return f"dataflow.send {to}, {name} : vector<{lanes}x{element}>\n"


def receive(name, sender, lanes=64, element="f16"):
    return f"{name} = dataflow.receive {sender} : vector<{lanes}x{element}>\n"


def signal(to, waits=False):
    return (
        f"dataflow.sync_send {to} {{wait_immediately_for_async_transfers = {str(waits).lower()}}} : index\n"
    )


def wait(sender):
    return f"dataflow.sync_recv {sender} : index\n"


def binary(name, operator, a, b, lanes=64, element="f16"):
    types = ", ".join([f"vector<{lanes}x{element}>"] * 3)
    return f"{name} = vectorchain.binary {a}, {b} {{binary_op = #vectorchain<binary_operator {operator}>, op_specific_map = {IDENTITY}}} : {types}\n"


def splat(name, value, lanes=64, element="f16"):
    return f"{name} = arith.constant dense<{value}> : vector<{lanes}x{element}>\n"


def loop(counter, count, body):
    return f"{counter}_end = arith.constant {count} : index\nscf.for {counter} = %c0 to {counter}_end step %c1 {{\n{body}}}\n"


def program(name="main", *, cores=1, element="f16", outside="", **bodies):
    """A function in which each named unit of corelet 0 of each core runs its text.

    There `%mnilu`, `%l1` and so on are the core's own, `%core` is its number, and `%in`, `%out` and
    `%near` are flat views of the two arrays and of the scratchpad.
    """
    lines = [f"func.func @{name}() {{"]
    lines += [f"%c{n} = arith.constant {n} : index" for n in range(max(cores, 5))]
    lines += [f"%second = arith.constant {OUT // dtype_of(element).itemsize} : index"]
    lines += [
        f'%{kind} = dataflow.get_unit {{name = "{kind}", type = "{kind}"}} : index'
        for kind in ("ddr", "sfu_reg")
    ]
    for core in range(cores):
        for kind in (*UNITS, "l1"):
            lines.append(
                f'%{kind}_{core} = dataflow.get_unit {{core = {core} : i32, corelet = 0 : i32, name = "{kind}", type = "{kind}"}} : index'
            )
    lines.append(outside)
    for unit, body in bodies.items():
        lines.append(
            f"dataflow.program_unit iter_arg : %me -> ({', '.join(f'%{unit}_{n}' for n in range(cores))}) : {{"
        )
        for wanted, prefix in [(kind, f"{kind}_") for kind in (*UNITS, "l1")] + [("core", "c")]:
            pairs = ", ".join(f"[%{unit}_{n} -> %{prefix}{n}]" for n in range(cores))
            lines.append(f"%{wanted}_map = uniform.def_immutable_mapping({pairs}) : index")
            lines.append(f"%{wanted} = uniform.query_map(map:%{wanted}_map, key:%me) : index")
        lines += [
            view("%in", "%ddr", element),
            view("%out", "%ddr", element, "%second"),
            view("%near", "%l1", element),
            body,
            "}",
        ]
    return "\n".join([*lines, "return", "}\n"])


def run(text, first=None, second=None, scalars=(), **options):
    """Run with `first` at address 0 and `second` at `OUT`; each is 64 sticks of zeros unless given."""
    arrays = [np.zeros(64 * 128, np.uint8) if array is None else array for array in (first, second)]
    segments = [
        Segment(address, array.reshape(-1).view(np.uint8), name)
        for address, array, name in zip((0, OUT), arrays, "xy", strict=True)
    ]
    return execute(parse(text, filename="test.mlir"), segments, scalars, **options)


def through_the_vector_unit(body, operands, result_element, result_lanes=None):
    """Give each row of the operands to `body` as `%a`, `%b` and `%c`, and collect its `%r`."""
    rows, result_lanes = len(operands[0]), result_lanes or operands[0].shape[1]
    packed = np.zeros((rows, len(operands), 128), np.uint8)
    feeding = taking = views = ""
    for n, (name, operand) in enumerate(zip(("%a", "%b", "%c"), operands, strict=False)):
        element = element_of(operand)
        packed[:, n, : operand[0].nbytes] = operand.view(np.uint8)
        views += view(f"{name}_view", "%l1", element)
        feeding += load(
            name,
            f"{name}_view",
            f"(%i * {len(operands)} + {n}) * {lanes_of(element)}",
            operand.shape[1],
            element,
        )
        feeding += send(name, "%sfu", operand.shape[1], element)
        taking += receive(name, "%l1lu", operand.shape[1], element)
    shape = (result_lanes, result_element)
    text = program(
        mnilu=transfer("%in", 0, "%near", 0, rows * len(operands)) + signal("%l1lu"),
        l1lu=views + wait("%mnilu") + loop("%i", rows, feeding),
        sfu=loop("%i", rows, taking + body + send("%r", "%l1su", *shape)),
        l1su=view("%results", "%l1", result_element)
        + loop(
            "%i",
            rows,
            receive("%r", "%sfu", *shape)
            + store("%r", "%results", f"(%i + 4096) * {lanes_of(result_element)}", *shape),
        )
        + signal("%mnisu"),
        mnisu=wait("%l1su") + transfer("%near", 4096 * 64, "%out", 0, rows),
    )
    out = np.zeros((rows, 128), np.uint8)
    run(text, packed, out)
    return out.view(dtype_of(result_element))[:, :result_lanes]


def element_of(array):
    return next(name for name in ("f16", "f32", "i8", "i16", "i32", "bf16") if dtype_of(name) == array.dtype)


def assert_same(actual, expected):
    """Equal in every bit, but for the payload of a NaN."""
    expected = np.asarray(expected).astype(actual.dtype)
    both_nan = (actual != actual) & (expected != expected)
    bits = f"u{actual.itemsize}"
    wrong = (np.ascontiguousarray(actual).view(bits) != np.ascontiguousarray(expected).view(bits)) & ~both_nan
    assert not wrong.any(), f"at {np.argwhere(wrong)[:3]}: {actual[wrong][:3]} is not {expected[wrong][:3]}"
