"""KTIR for IBM's scheduler: it computes what its source does, keeps the scheduler's rules, or is refused."""

from dataclasses import replace

import pytest
from mlir import ir
from stickwise.dialects import (
    SPYRE,
    StickwiseError,
    entry_function,
    operations,
    parse,
    read_device,
    to_text,
    verify,
)
from stickwise.lowering.ktir import emit_ktir
from stickwise.normalize import normalize
from stickwise.testing import assert_same_values

ON_N, ON_M = "M, N @ stick", "M @ stick, N"


def tensor(*shape, element="f16"):
    return f"tensor<{''.join(f'{n}x' for n in shape)}{element}>"


def function(arguments, result, *lines):
    """The last line defines %r. %e is an empty tensor of its type."""
    signature = ", ".join(f"%{name}: {type}" for name, type in arguments.items())
    body = "\n".join([f"%e = tensor.empty() : {result}", *lines])
    return f"func.func @f({signature}) -> {result} {{\n{body}\nreturn %r : {result}\n}}"


def binary(name, *shape, element="f16"):
    t = tensor(*shape, element=element)
    return function({"a": t, "b": t}, t, f"%r = arith.{name} %a, %b : {t}")


def broadcast(shape, dim):
    t, small = tensor(*shape), tensor(*shape[:dim], *shape[dim + 1 :])
    spread = f"%s = linalg.broadcast ins(%b : {small}) outs(%e : {t}) dimensions = [{dim}]"
    return function({"a": t, "b": small}, t, spread, f"%r = arith.subf %a, %s : {t}")


def reduction(shape, dims, combiner="addf", start=0.0, element="f16", square=False, center=False):
    t = tensor(*shape, element=element)
    small = tensor(*(n for dim, n in enumerate(shape) if dim not in dims), element=element)
    lines = [
        f"%z = arith.constant dense<{start}> : {small}",
        f"%q = arith.mulf %a, %a : {t}",
        f"%{'s' if center else 'r'} = linalg.reduce {{ arith.{combiner} }} ins(%{'q' if square else 'a'} : {t}) outs(%z : {small}) dimensions = {dims}",
    ]
    if center:
        lines.append(f"%b = linalg.broadcast ins(%s : {small}) outs(%e : {t}) dimensions = {dims}")
        lines.append(f"%r = arith.subf %a, %b : {t}")
    return function({"a": t}, t if center else small, *lines)


def kernel(body, rows=8):
    """A Triton kernel on x and y, both [M, N]. In `body`, B is the block's type and D its descriptor's."""
    block = f"{rows}x128xf16"
    body = body.replace("B", f"tensor<{block}>").replace("D", f"!tt.tensordesc<{block}>")
    return f"""tt.func public @k(%x: !tt.ptr<f16>, %y: !tt.ptr<f16>, %M: i32, %N: i32) {{
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %rows = arith.constant {rows} : i32
  %unit = arith.constant 1 : i64
  %pitch = arith.extsi %N : i32 to i64
  %xd = tt.make_tensor_descriptor %x, [%M, %N], [%pitch, %unit] : <f16>, <{block}>
  %yd = tt.make_tensor_descriptor %y, [%M, %N], [%pitch, %unit] : <f16>, <{block}>
  %id = tt.get_program_id x : i32
  %ids = tt.get_num_programs x : i32
  %first = arith.muli %id, %rows : i32
  %stride = arith.muli %ids, %rows : i32
  {body}
  tt.return
}}"""


def launch(m, n, grid, layout=ON_N):
    return {
        "bind": {"M": m, "N": n},
        "grid": (grid,),
        "layouts": dict.fromkeys("xy", layout) if layout else {},
    }


AXPY = kernel("""%two = arith.constant dense<2.0> : B
  scf.for %row = %first to %M step %stride : i32 {
    %a = tt.descriptor_load %xd[%row, %c0] : D -> B
    %b = tt.descriptor_load %yd[%row, %c0] : D -> B
    %s = arith.mulf %a, %two : B
    %t = arith.addf %s, %b : B
    tt.descriptor_store %yd[%row, %c0], %t : D, B
  }""")
CARRIED = """%zeros = arith.constant dense<0.0> : B
  %total = scf.for %row = %c0 to %M step %rows iter_args(%acc = %zeros) -> (B) : i32 {
    %a = tt.descriptor_load %xd[%row, %c0] : D -> B
    %next = arith.addf %acc, %a : B
    scf.yield %next : B
  }
  tt.descriptor_store %yd[%c0, %c0], %total : D, B"""
ROUND_TRIP = """%a = tt.descriptor_load %xd[%first, %c0] : D -> B
  %s = arith.addf %a, %a : B
  tt.descriptor_store %yd[%first, %c0], %s : D, B
  %b = tt.descriptor_load %yd[%first, %c0] : D -> B
  %t = arith.mulf %b, %a : B
  tt.descriptor_store %xd[%first, %c0], %t : D, B"""
FIRST_PROGRAMS_ONLY = """%three = arith.constant 3 : i32
  %early = arith.cmpi slt, %id, %three : i32
  scf.if %early {
    %a = tt.descriptor_load %xd[%first, %c0] : D -> B
    tt.descriptor_store %yd[%first, %c0], %a : D, B
  }"""
LOOP_THEN_LOAD = """scf.for %row = %c0 to %M step %rows : i32 {
    %a = tt.descriptor_load %xd[%row, %c0] : D -> B
    tt.descriptor_store %yd[%row, %c0], %a : D, B
  }
  %b = tt.descriptor_load %yd[%rows, %c0] : D -> B
  tt.descriptor_store %xd[%c0, %c0], %b : D, B"""
SWAP = """%a = tt.descriptor_load %xd[%first, %c0] : D -> B
  %b = tt.descriptor_load %yd[%first, %c0] : D -> B
  tt.descriptor_store %yd[%first, %c0], %a : D, B
  tt.descriptor_store %xd[%first, %c0], %b : D, B"""
RECURRENCE = """scf.for %row = %c1 to %M step %c1 : i32 {
    %before = arith.subi %row, %c1 : i32
    %a = tt.descriptor_load %yd[%before, %c0] : D -> B
    %b = tt.descriptor_load %xd[%row, %c0] : D -> B
    %s = arith.addf %a, %b : B
    tt.descriptor_store %yd[%row, %c0], %s : D, B
  }"""
OVERLAPPING = """scf.for %row = %c0 to %rows step %c1 : i32 {
    %a = tt.descriptor_load %xd[%c0, %c0] : D -> B
    tt.descriptor_store %yd[%row, %c0], %a : D, B
  }"""


def window(row, column):
    t, small = tensor(20, 256), tensor(6, 128)
    part = f"%s = tensor.extract_slice %a[{row}, {column}] [6, 128] [2, 1] : {t} to {small}"
    return function({"a": t}, small, part, f"%r = arith.negf %s : {small}")


def matmul():
    t = tensor(64, 64)
    product = f"%r = linalg.matmul ins(%a, %b : {t}, {t}) outs(%c : {t}) -> {t}"
    return function(dict.fromkeys("abc", t), t, product)


DYNAMIC = """func.func @f(%a: tensor<?x64xf16>) -> tensor<?x64xf16> {
  %r = arith.addf %a, %a : tensor<?x64xf16>
  return %r : tensor<?x64xf16>
}"""
ACCEPTED = {
    "add": (binary("addf", 64, 128), {}),
    "odd loops and a ragged stick": (binary("mulf", 37, 150), {}),
    "one stick of f32": (binary("subf", 32, element="f32"), {}),
    "stick on the rows": (binary("addf", 100, 6), {"layouts": dict.fromkeys(("a", "b", "result0"), ON_M)}),
    "broadcast row": (broadcast((6, 128), 0), {}),
    "broadcast middle": (broadcast((37, 41, 64), 1), {}),
    "broadcast lane": (broadcast((6, 128), 1), {"layouts": {"b": "(d0) -> (d0, splat 64)"}}),
    "strided window": (window(3, 64), {}),
    "column sum": (reduction((24, 200), [0]), {}),
    "long sum from a start": (reduction((1000, 70), [0], start=3.0, element="f32"), {}),
    "sum of squares over two dims": (reduction((5, 3, 6, 64), [0, 2], square=True), {}),
    "centered columns": (reduction((12, 256), [0], center=True), {}),
    "grid-stride loop in place": (AXPY, launch(128, 128, 4)),
    "ragged rows, lanes and trips": (AXPY, launch(77, 100, 4)),
    "more programs than cores": (AXPY, launch(800, 128, 100)),
    "no layouts": (AXPY, launch(64, 128, 2, None)),
    "carried sum": (kernel(CARRIED), launch(45, 128, 1)),
    "round trip through memory": (kernel(ROUND_TRIP), launch(32, 128, 4)),
    "load of what a loop stored": (kernel(LOOP_THEN_LOAD), launch(32, 128, 1)),
    "branch on the program": (kernel(FIRST_PROGRAMS_ONLY), launch(40, 128, 5)),
}
REFUSED = {
    "maximum": (reduction((8, 128), [0], "maximumf", -100.0), {}, "only sums come out right"),
    "product": (reduction((8, 128), [0], "mulf", 1.0), {}, "only sums come out right"),
    "sum within a stick": (reduction((64, 128), [1]), {}, "sums along the lanes"),
    "division": (binary("divf", 8, 64), {}, "arith.divf: the scheduler computes only"),
    "integers": (binary("addi", 8, 64, element="i32"), {}, "arith.addi: the scheduler computes only"),
    "f64": (reduction((8, 16), [0], element="f64"), {}, "the device has no f64"),
    "bf16": (binary("addf", 8, 64, element="bf16"), {}, "writes bf16"),
    "restickify": (binary("addf", 128, 128), {"layouts": {"a": ON_M}}, "cannot restickify"),
    "broadcast of any lane": (broadcast((64, 128), 1), {}, "splat layout"),
    "window inside a stick": (window(0, 5), {}, "part of a stick"),
    "contraction": (matmul(), {"layouts": {"a": ON_M}}, "broadcast along the lanes"),
    "dynamic shape": (DYNAMIC, {}, "static"),
    "unbound size": (AXPY, launch(8, 128, 1) | {"bind": {"N": 128}}, "--bind M=VALUE"),
    "plain rows that split sticks": (AXPY, launch(8, 100, 1, None), "part of a stick"),
    "carried product": (kernel(CARRIED.replace("addf", "mulf")), launch(32, 128, 1), "only sums"),
    "load overwritten before its use": (kernel(SWAP), launch(16, 128, 2), "would reorder"),
    "recurrence": (kernel(RECURRENCE, rows=1), launch(9, 128, 1), "would reorder"),
    "overlapping stores": (kernel(OVERLAPPING), launch(32, 128, 1), "overlap"),
}


def emit(source, options, device=SPYRE):
    module = parse(source, filename="k.mlir")
    normalize(module, **options)
    before = to_text(module)
    emitted = emit_ktir(module, device)
    assert to_text(module) == before
    return emitted


def generics(module):
    return [op for op in operations(module) if op.name == "linalg.generic"]


def assert_keeps_the_rules(module):
    """What the scheduler needs of each group, as found by running it."""
    verify(module)
    body = [op.operation for op in entry_function(module).regions[0].blocks[0].operations]
    assert [op for op in body if op.regions] == generics(module)
    for op in generics(module):
        loads = [value.owner.operation for value in op.operands if value.owner.name == "ktdp.load"]
        at = body.index(op)
        assert loads and body[at - len(loads) : at] == loads and body[at + 1].name == "ktdp.store"
        assert len(op.results) == 1 and op.operands[-1].owner.name == "tensor.empty"
        results = [result for entry in op.attributes["indexing_maps"] for result in entry.value.results]
        assert all(isinstance(result, ir.AffineDimExpr | ir.AffineConstantExpr) for result in results)
        inner = [child.name for child in op.regions[0].blocks[0].operations][:-1]
        assert set(inner) <= {"arith.addf", "arith.subf", "arith.mulf"}
        if sums := str(op.attributes["iterator_types"]).count("reduction"):
            assert (sums, inner, len(op.operands)) == (1, ["arith.addf"], 2)
        *outer, lanes = op.result.type.shape
        assert lanes * op.result.type.element_type.width == 128 * 8
        assert all(size % 2 == 0 for size in [n for n in outer if n > 1][-2:][:1])


@pytest.mark.parametrize("name", ACCEPTED)
def test_computes_what_the_source_does(name):
    source, options = ACCEPTED[name]
    emitted = emit(source, options)
    assert_keeps_the_rules(emitted)
    assert_same_values(source, to_text(emitted), **options)


@pytest.mark.parametrize("name", REFUSED)
def test_refuses_with_the_reason(name):
    source, options, reason = REFUSED[name]
    with pytest.raises(StickwiseError, match=reason) as refusal:
        emit(source, options)
    assert str(refusal.value).startswith("k.mlir:") and "--emit dfir" in str(refusal.value)


def test_a_sum_and_its_broadcast_meet_in_memory(ir_snapshot):
    source, options = ACCEPTED["centered columns"]
    emitted = emit(source, options)
    assert_same_values(source, emitted)
    assert emitted == ir_snapshot


def grid(module):
    return [size.value for size in entry_function(module).attributes["grid"]]


def test_cores_divide_only_what_each_keeps_to_itself():
    assert grid(emit(binary("addf", 96, 256), {})) == [32]
    # Every row needs the sum of all rows, so only the four sticks can be divided.
    assert grid(emit(reduction((96, 256), [0], center=True), {})) == [4]


def test_size_does_not_grow_with_extents():
    small, large = (emit(AXPY, launch(rows, 128, 32)) for rows in (1 << 10, 1 << 24))
    assert len(operations(small)) == len(operations(large))


def test_the_declared_device_is_the_one_given():
    device = replace(SPYRE, name="small", cores=1, corelets=4, scratchpad_bytes=1 << 16, memory_bytes=1 << 20)
    source = reduction((100, 320), [0])
    emitted = emit(source, {}, device)
    assert read_device(to_text(emitted)) == device and grid(emitted) == [1]
    assert_same_values(source, emitted)
    assert max(op.operands[0].type.shape[-2] for op in generics(emitted)) * 128 * 8 <= 1 << 16
    with pytest.raises(StickwiseError, match="the device has 1048576"):
        emit(binary("addf", 1024, 1024), {}, device)


def test_a_long_chain_is_refused_not_overflowed():
    t = tensor(64)
    lines = [f"%v{n + 1} = arith.addf %v{n}, %v0 : {t}" for n in range(500)]
    with pytest.raises(StickwiseError, match="too long a chain"):
        emit(function({"v0": t}, t, *lines, f"%r = arith.negf %v500 : {t}"), {})


def test_a_source_is_refused():
    with pytest.raises(StickwiseError, match="in normal form"):
        emit_ktir(parse(binary("addf", 64)), SPYRE)


def test_no_tile_has_one_operand_twice():
    module = parse(reduction((300, 4096), [0]))
    normalize(module)
    emitted = emit_ktir(module, SPYRE)
    tiles = [list(op.operands) for op in operations(emitted) if op.name == "ktdp.construct_access_tile"]
    assert tiles and all(len(set(operands)) == len(operands) for operands in tiles)
