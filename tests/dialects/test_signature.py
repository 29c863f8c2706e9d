"""What a function and the flags say: ports, layouts, the grid, and the record of them."""

import math
from dataclasses import replace

import numpy as np
import pytest
from mlir import ir
from stickwise.dialects import (
    INTERFACE,
    Interface,
    Port,
    StickwiseError,
    Work,
    describe,
    entry_function,
    function_name,
    launch_grid,
    parse,
    read_interface,
    stated_layouts,
    to_text,
    write_interface,
)

STICK_ON_COLUMNS = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)"
TENSORS = """
func.func @f(%a: tensor<?x8xf16> {stickwise.layout = "A"}, %b: tensor<8xi32>, %s: f32, %n: i8) -> (tensor<8xi32>, f32) {
  %c = arith.addi %b, %b {stickwise.layout = "C"} : tensor<8xi32>
  return %c, %s : tensor<8xi32>, f32
}"""
VIEW = (
    "ktdp.construct_memory_view {}, sizes: [64], strides: [1] {{coordinate_set = affine_set<(i) : (i >= 0, 63 - i >= 0)>,"
    " memory_space = #ktdp.memory_space<global>{}}} : memref<64xf16>"
)


@pytest.fixture
def read():
    """Gives a text's entry function, and keeps its module alive."""
    modules = []

    def entry(text):
        modules.append(parse(text))
        return entry_function(modules[-1])

    return entry


def test_a_triton_kernel(read, samples):
    assert describe(read(samples["kernel.ttir"]), {"arg1": "N @ stick"}, {"M": np.int64(12)}).arguments == (
        Port("x", 0, "pointer", "f16", (12, 128), STICK_ON_COLUMNS),
        Port("ids", 1, "pointer", "i32", (12,), "N @ stick"),
        Port("y", 2, "pointer", "f32"),
        Port("M", 3, "scalar", "i32", (), value=12),
    )


def test_a_ktir_kernel(read, samples):
    interface = describe(read(samples["kernel.ktir"]), {"global@4096": "G"})
    assert [(port.kind, port.element, port.shape) for port in interface.arguments] == [
        ("pointer", "f16", (None, 64)),
        ("pointer", "i32", (2,)),
        ("scalar", "index", ()),
    ]
    assert interface.globals == (Port("global@4096", -1, "global", "f16", (2, 64), "G", address=8192),)


def test_a_function_on_tensors(read):
    function = read(TENSORS)
    found = stated_layouts(function, {"b": "B", "result0": "R"})
    assert [(s.text, s.shape, str(s.element)) for s in found] == [
        ("B", (8,), "i32"),
        ("R", (8,), "i32"),
        ("A", (None, 8), "f16"),
        ("C", (8,), "i32"),
    ]
    assert [port.kind for port in describe(function).results] == ["tensor", "scalar"]
    assert [port.value for port in describe(function, bind={"s": 2, "n": 255}).arguments] == [
        None,
        None,
        2.0,
        -1,
    ]


@pytest.mark.parametrize(
    ("arrays", "text"),
    [
        (("0, 0", "1, 2", "64, 64"), "(d0) -> (d0 floordiv 64, d0 mod 64)"),
        (("0, 0", "2, 1", "64, 64"), "(d0) -> (d0 mod 64, d0 floordiv 64)"),
        (("0, 0", "0, 3", "0, 64"), "(d0) -> (d0, splat 64)"),
    ],
)
def test_the_markers_of_ktir_reach_the_view(read, arrays, text):
    marker = "{{phys_src = array<i64: {}>, phys_op = array<i64: {}>, phys_arg = array<i64: {}>}}".format(
        *arrays
    )
    as_attribute = VIEW.format("%p", f", tts.tensor_layout = {marker}")
    as_op = f"""{VIEW.format("%p", "")}
      %d = builtin.unrealized_conversion_cast %v : memref<64xf16> to !tt.tensordesc<64xf16>
      tt.spyre_tensor_layout %d {marker} : <64xf16>"""
    for body in (as_attribute, as_op):
        (found,) = stated_layouts(read(f"func.func @f(%p: index) {{ %v = {body}\nreturn }}"))
        assert (found.target.owner.name, found.text) == ("ktdp.construct_memory_view", text)
        assert (found.op is not None) == (body is as_op)


def test_a_flag_follows_its_pointer_through_loops_and_calls(read):
    function = read("""
    tt.func private @make(%p: !tt.ptr<f16>, %n: i32) {
      %one = arith.constant 1 : i64
      %d = tt.make_tensor_descriptor %p, [%n], [%one] : <f16>, <64xf16>
      tt.return
    }
    tt.func @f(%x: !tt.ptr<f16>, %n: i32) {
      %last = scf.for %i = %n to %n step %n iter_args(%p = %x) -> !tt.ptr<f16> : i32 {
        tt.call @make(%p, %n) : (!tt.ptr<f16>, i32) -> ()
        %next = tt.addptr %p, %n : !tt.ptr<f16>, i32
        scf.yield %next : !tt.ptr<f16>
      }
      tt.return
    }""")
    assert [s.target.owner.name for s in stated_layouts(function, {"x": "N"})] == [
        "tt.make_tensor_descriptor"
    ]


def test_an_offset_is_no_pointer(read):
    function = read(f"""func.func @f(%base: index, %skip: index) {{
      %at = arith.addi %skip, %base : index
      %v = {VIEW.format("%at", "")}
      return }}""")
    assert [port.kind for port in describe(function).arguments] == ["pointer", "scalar"]
    assert [port.kind for port in describe(function, bind={"base": 64}).arguments] == ["scalar", "pointer"]


def test_a_layout_stated_twice_names_both_places(read, samples):
    with pytest.raises(
        StickwiseError, match=r"stated twice, by --layout x='M, N' and by this marker"
    ) as caught:
        stated_layouts(read(samples["kernel.ttir"]), {"x": "M, N"})
    assert caught.value.position.line == 17
    assert "<input>:7:24: note: first stated here" in str(caught.value)


@pytest.mark.parametrize(
    ("layouts", "bind", "cause"),
    [
        ({"a": "X"}, {}, "stated twice"),
        ({"b": "X", "arg1": "X"}, {}, "stated twice"),
        ({"bb": "X"}, {}, "(did you mean 'b'?); it has a, b, s, n, result0, result1"),
        ({"s": "X"}, {}, "lays out nothing"),
        ({"result1": "X"}, {}, "not for a f32"),
        ({}, {"a": 1}, "only a scalar can be bound"),
        ({}, {"n": 256}, "cannot be bound to 256"),
        ({}, {"n": 1.5}, "cannot be bound to 1.5"),
        ({}, {"n": 1, "arg3": 1}, "bound twice"),
        ({}, {"arg4": 1}, "--bind names 'arg4'"),
    ],
)
def test_bad_flags(read, layouts, bind, cause):
    with pytest.raises(StickwiseError) as caught:
        describe(read(TENSORS), layouts, bind)
    assert cause in caught.value.message


def test_grids(read, samples):
    reads_y = read("tt.func @f() { %y = tt.get_program_id y : i32\ntt.return }")
    assert launch_grid(reads_y) == (32, 1)
    assert launch_grid(reads_y, np.array([3])) == (3, 1)
    assert launch_grid(read("tt.func @f(%p: !tt.ptr<f16>) { tt.return }")) == (1,)
    assert launch_grid(read(samples["kernel.ttir"])) == (2, 1)
    assert launch_grid(read(samples["kernel.ktir"])) == (2, 2)
    assert launch_grid(read(TENSORS), (4,)) is None
    with pytest.raises(StickwiseError, match="lists 2 cores, but the grid has 4"):
        launch_grid(read(samples["kernel.ttir"]), (4,))
    with pytest.raises(StickwiseError, match="positive numbers"):
        launch_grid(reads_y, (4, 0))


def test_the_entry_function(samples):
    module = parse(samples["program.dfir"])
    assert function_name(entry_function(module)) == "launch"
    assert function_name(entry_function(module, "body")) == "body"
    with pytest.raises(StickwiseError, match="the module has launch, body"):
        entry_function(module, "other")
    with pytest.raises(StickwiseError, match=r"several functions \(a, b\)"):
        entry_function(parse("func.func @a() { return }\nfunc.func @b() { return }"))


def test_the_interface_survives_printing(read):
    module = parse(TENSORS)
    odd = Port('größe "}', 0, "scalar", "f32", (), value=-math.inf)
    placed = Port("result0", 0, "tensor", "f16", (None, 8), STICK_ON_COLUMNS, address=1 << 40, capacity=256)
    interface = Interface((odd, replace(odd, value=3)), (placed,), (), "host", Work(4096, 12.5))
    assert read_interface(entry_function(module)) is None
    write_interface(entry_function(module), interface)
    assert read_interface(read(to_text(module))) == interface


@pytest.mark.parametrize(
    "record",
    [
        "3",
        "{version = 2}",
        '{version = 1, data_layout = "device", arguments = [{name = 1}]}',
        '{version = 1, data_layout = "device", results = [3]}',
    ],
)
def test_a_damaged_interface_is_refused(read, record):
    function = read(TENSORS)
    function.attributes[INTERFACE] = ir.Attribute.parse(record, function.context)
    with pytest.raises(StickwiseError, match=r"malformed stickwise\.interface"):
        read_interface(function)
