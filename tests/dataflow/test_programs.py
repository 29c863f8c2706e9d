"""Whole programs: layouts, gathers, carried vectors, and the host's side."""

import signal as signals
from dataclasses import replace

import numpy as np
import pytest
from dataflow.kit import (
    OUT,
    assert_same,
    binary,
    load,
    loop,
    program,
    receive,
    run,
    send,
    signal,
    splat,
    store,
    through_the_vector_unit,
    transfer,
    view,
    wait,
)
from stickwise.dialects import SPYRE, StickwiseError, parse
from stickwise.simulator.dataflow import GlobalView, Segment, execute, global_views

V = "vector<32xi32>"
ROWS = np.arange(3 * 32, dtype=np.int32).reshape(3, 32)


def copying(loads, stores, sticks, count):
    """`count` vectors pass from `loads` to `stores`; the results start at element 8192 of the scratchpad."""
    return program(
        mnilu=transfer("%in", 0, "%near", 0, sticks) + signal("%l1lu"),
        l1lu=wait("%mnilu") + loop("%i", count, loads + send("%x", "%sfu")),
        sfu=loop("%i", count, receive("%x", "%l1lu") + send("%x", "%l1su")),
        l1su=loop("%i", count, receive("%x", "%sfu") + stores) + signal("%mnisu"),
        mnisu=wait("%l1su") + transfer("%near", 8192, "%out", 0, count),
    )


ROW = store("%x", "%near", "8192 + %i * 64")
COLUMNS = "affine_map<(l) -> (l * 64)>"


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=np.int16).reshape(shape)


@pytest.mark.parametrize(
    ("loads", "stores"),
    [
        (view("%column", "%l1", start="%i", layout=COLUMNS) + load("%x", "%column", 0), ROW),
        (
            load("%x", "%near", "%i * 64"),
            view("%column", "%l1", start="%i", layout=COLUMNS) + store("%x", "%column", 128),
        ),
    ],
)
def test_strided_lanes_transpose(loads, stores):
    x, y = numbered(64, 64), np.zeros((64, 64), np.int16)
    run(copying(loads, stores, 64, 64), x, y)
    assert np.array_equal(y, x.T)


def test_lanes_may_cross_sticks_under_a_layout():
    layout = "affine_map<(l) -> ((l floordiv 64) * 128 + l mod 64)>"
    x, y = numbered(4, 64), np.zeros((5, 64), np.int16)
    run(copying(view("%even", "%l1", layout=layout) + load("%x", "%even", "%i * 13"), ROW, 4, 5), x, y)
    assert np.array_equal(y, [x[::2].ravel()[13 * n :][:64] for n in range(5)])


def test_the_order_map_sorts_the_lanes_of_a_box():
    square = view("%square", "%l1", layout="affine_map<(r, c) -> (r * 8 + c)>", shape="8x8")
    box = "affine_set<(r, c) : (r >= 0, 7 - r >= 0, c >= 0, 7 - c >= 0)>"
    loads = (
        square
        + f"%x = agen.vector_load %square[0, 0] {{load_set = {box}, load_order = affine_map<(r, c) -> (c, r)>}} : memref<8x8xf16>, vector<64xf16>\n"
    )
    x, y = numbered(8, 8), np.zeros((8, 8), np.int16)
    run(copying(loads, ROW, 1, 1), x, y)
    assert np.array_equal(y, x.T)


def test_a_gather_reads_its_index_from_the_scratchpad():
    row = "%n = memref.load %near[%i] : memref<?xi32>\n%row = arith.index_cast %n : i32 to index\n"
    gather = loop("%i", 4, row + transfer("%in", "%row * 32", "%near", "32 + %i * 32", element="i32"))
    text = program(
        element="i32",
        mnilu=transfer("%in", 0, "%near", 0, element="i32") + gather + signal("%mnisu"),
        mnisu=wait("%mnilu") + transfer("%near", 32, "%out", 0, 4, "i32"),
    )
    x, y = np.arange(6 * 32, dtype=np.int32).reshape(6, 32), np.zeros((4, 32), np.int32)
    x[0, :4] = 5, 1, 1, 3
    run(text, x, y)
    assert np.array_equal(y, x[[5, 1, 1, 3]])
    x[0, 2] = -(2**31)
    with pytest.raises(StickwiseError, match="out of range"):
        run(text, x, y)


def test_carried_vectors_may_trade_places():
    body = f"%p, %q = scf.for %k = %c0 to %i step %c1 iter_args(%x = %a, %y = %b) -> ({V}, {V}) {{\n"
    body += binary("%z", "add", "%x", "%y", 32, "i32") + f"scf.yield %z, %x : {V}, {V}\n}}\n"
    body += f"%odd = arith.index_cast %i : index to i1\n%s, %t = scf.if %odd -> ({V}, {V}) {{\nscf.yield %q, %p : {V}, {V}\n}} else {{\nscf.yield %p, %q : {V}, {V}\n}}\n"
    body += binary("%u", "mul", "%s", "%a", 32, "i32") + binary("%r", "sub", "%u", "%t", 32, "i32")
    a = np.vstack([ROWS, ROWS + 7])
    b, expected = 100 - a, []
    for n, (x, y) in enumerate(zip(a, b, strict=True)):
        for _ in range(n):
            x, y = x + y, x
        expected.append(y * a[n] - x if n % 2 else x * a[n] - y)
    assert_same(through_the_vector_unit(body, [a, b], "i32"), expected)


@pytest.mark.parametrize("at", ["0", "(%i mod 2) * 32", "5"])
def test_a_loaded_register_keeps_its_value_when_overwritten(at):
    words = (32, "i32")
    body = (
        view("%file", "%sfu_reg", "i32")
        + store("%a", "%file", at, *words)
        + load("%old", "%file", at, *words)
    )
    body += binary("%square", "mul", "%old", "%old", *words) + store("%square", "%file", at, *words)
    body += load("%kept", "%file", at, *words)
    body += loop(
        "%k",
        2,
        load("%sum", "%file", at, *words)
        + binary("%more", "add", "%sum", "%kept", *words)
        + store("%more", "%file", at, *words),
    )
    body += load("%new", "%file", at, *words) + binary("%r", "sub", "%new", "%old", *words)
    assert_same(through_the_vector_unit(body, [ROWS], "i32"), 3 * ROWS**2 - ROWS)


def test_the_vector_unit_branches_on_a_lane():
    body = view("%file", "%sfu_reg", "i32") + store("%a", "%file", 0, 32, "i32")
    body += "%lane = affine.load %file[1] : memref<?xi32>\n%limit = arith.constant 40 : i32\n%small = arith.cmpi slt, %lane, %limit : i32\n"
    body += f"%r = scf.if %small -> {V} {{\n%minus = vectorchain.neg %a : {V}, {V}\nscf.yield %minus : {V}\n}} else {{\nscf.yield %a : {V}\n}}\n"
    assert_same(through_the_vector_unit(body, [ROWS], "i32"), ROWS * [[-1], [-1], [1]])


def test_a_peer_may_be_chosen_at_run_time():
    choose = "%odd = arith.index_cast %i : index to i1\n%peer = arith.select %odd, %l1lu, %l1su : index\n"
    text = program(
        cores=2, mnilu=loop("%i", 2, choose + signal("%peer")), l1lu=wait("%mnilu"), l1su=wait("%mnilu")
    )
    assert run(text).report["programs"][0]["calls"] == 1
    with pytest.raises(StickwiseError, match="no unit of the same core"):
        run(text.replace("%odd, %l1lu,", "%odd, %l1lu_0,"))


HOST = """
func.func @kernel(%rows: index, %scale: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %row = %c0 to %rows step %c1 iter_args(%factor = %scale) -> f32 {
    func.call @launch(%row, %factor) : (index, f32) -> ()
    %next = arith.mulf %factor, %scale : f32
    scf.yield %next : f32
  }
  return
}
func.func @launch(%row: index, %factor: f32) {
  symbol.create_id %row {symbol_id = -1 : si64} : index
  symbol.create_id %factor {symbol_id = -2 : si64} : f32
  call @main() : () -> ()
  return
}
"""


def test_the_host_loops_and_binds_symbols():
    factor = "%bits = vectorchain.constant_bitstream {value = [-2], is_symbol = true} : vector<1xf32>\n"
    factor += "%factor = vectorchain.shuffle input(%bits) {indices = [0 : i32], repetition = 32 : i32} : vector<1xf32>, vector<32xf32>\n"
    lanes = (32, "f32")
    text = HOST + program(
        element="f32",
        outside="%row = symbol.create_symbol {SymbolId = -1 : i64} : index",
        mnilu=transfer("%in", "%row * 32", "%near", 0, element="f32") + signal("%l1lu"),
        l1lu=wait("%mnilu") + load("%x", "%near", 0, *lanes) + send("%x", "%sfu", *lanes),
        sfu=factor
        + receive("%x", "%l1lu", *lanes)
        + binary("%y", "mul", "%x", "%factor", *lanes)
        + send("%y", "%l1su", *lanes),
        l1su=receive("%y", "%sfu", *lanes) + store("%y", "%near", 0, *lanes) + signal("%mnisu"),
        mnisu=wait("%l1su") + transfer("%near", 0, "%out", "%row * 32", element="f32"),
    )
    x, y = ROWS.astype(np.float32), np.zeros((3, 32), np.float32)
    report = run(text, x, y, scalars=[3, -0.5]).report
    assert_same(y, x * [[-0.5], [0.25], [-0.125]])
    assert report["programs"] == [
        {"name": "main", "calls": 3, "cycles": report["cycles"], "memory_bytes": 768}
    ]
    with pytest.raises(StickwiseError, match="takes 2 scalars, and is given 1"):
        run(text, scalars=[3])


def calls(*names, attributes=""):
    return (
        f"func.func @kernel() {attributes} {{\n"
        + "".join(f"call @{name}() : () -> ()\n" for name in names)
        + "return\n}\n"
    )


def test_memories_persist_and_cores_exchange_data_between_programs():
    text = calls(
        "fetch", "publish", "swap", attributes="attributes {stickwise.scratch = array<i64: 4096, 256>}"
    )
    text += program("fetch", cores=2, mnilu=transfer("%in", "%core * 64", "%near", 0))
    text += program("publish", cores=2, mnisu=transfer("%near", 0, "%in", "2048 + %core * 64"))
    text += program(
        "swap",
        cores=2,
        mnilu=transfer("%in", "2112 - %core * 64", "%near", 0) + signal("%mnisu"),
        mnisu=wait("%mnilu") + transfer("%near", 0, "%out", "%core * 64"),
    )
    x, y = numbered(2, 64), np.zeros((2, 64), np.int16)
    run(text, x, y)
    assert np.array_equal(y, x[::-1])


def test_recursion_is_refused():
    with pytest.raises(StickwiseError, match="must not be recursive"):
        run(calls("kernel"))


def test_a_transfer_may_be_as_long_as_a_symbol_says_or_empty():
    text = program(
        cores=3,
        mnilu=transfer("%in", 0, "%near", 0, "%core") + signal("%mnisu"),
        mnisu=wait("%mnilu") + transfer("%near", 0, "%out", "%core * 128", "%core"),
    )
    x, y = numbered(2, 64) + 1, np.zeros((3, 2, 64), np.int16)
    run(text, x, y)
    assert np.array_equal(y, [0 * x, x * [[1], [0]], x])


COPY = program(
    mnilu=transfer("%in", 0, "%near", 0, 2) + signal("%mnisu"),
    mnisu=wait("%mnilu") + transfer("%near", 0, "%out", 0, 2),
)


def test_an_array_that_ends_inside_a_stick_is_not_overrun():
    backing = np.zeros(256, np.uint8)
    execute(parse(COPY), [Segment(0, np.full(130, 7, np.uint8), "x"), Segment(OUT, backing[:140], "y")])
    assert backing.tolist() == [7] * 130 + [255] * 10 + [0] * 116


def test_overlapping_arrays_are_refused():
    with pytest.raises(StickwiseError, match="x and y overlap"):
        execute(
            parse(COPY),
            [Segment(0, np.zeros(256, np.uint8), "x"), Segment(128, np.zeros(256, np.uint8), "y")],
        )


def test_arrays_are_found_where_no_interface_records_them():
    text = program(
        cores=3,
        mnilu=transfer("%in", "%core * 128", "%near", 0, 2),
        mnisu=transfer("%near", 512, "%out", "%core * 64"),
    )
    assert global_views(parse(text)) == [
        GlobalView(0, "f16", (384,), False),
        GlobalView(OUT, "f16", (192,), True),
    ]


def test_a_device_with_many_corelets():
    text = copying(load("%x", "%near", "%i * 64"), ROW, 2, 2).replace("corelet = 0", "corelet = 15")
    x, y = numbered(2, 64), np.zeros((2, 64), np.int16)
    assert "C0-l1lu-CL15" in run(text, x, y, device=replace(SPYRE, corelets=16)).report["busy"]
    assert np.array_equal(y, x)


@pytest.mark.parametrize("cores", [1, 4])
def test_an_endless_run_reports_progress_and_can_be_interrupted(cores):
    endless = program(
        cores=cores, sfu=splat("%a", 1.0) + loop("%i", 1 << 62, binary("%b", "add", "%a", "%a"))
    )
    seen = []

    def progress(done, total):
        seen.append(done)
        if len(seen) == 2:
            signals.raise_signal(signals.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        run(endless, progress=progress)
    assert 0 < seen[0] < seen[1]


def test_each_core_may_look_up_its_own_symbol():
    host = "func.func @kernel(%a: index, %b: index) {\n"
    outside = ""
    for number, name in ((1, "%a"), (2, "%b")):
        host += f"symbol.create_id {name} {{symbol_id = -{number} : si64}} : index\n"
        outside += f"{name} = symbol.create_symbol {{SymbolId = -{number} : i64}} : index\n"
    text = host + "call @main() : () -> ()\nreturn\n}\n"
    text += program(
        cores=2,
        outside=outside + "%rows = uniform.def_immutable_mapping([%mnilu_0 -> %a], [%mnilu_1 -> %b]) : index",
        mnilu="%row = uniform.query_map(map:%rows, key:%me) : index\n"
        + transfer("%in", "%row * 64", "%near", 0)
        + signal("%mnisu"),
        mnisu=wait("%mnilu") + transfer("%near", 0, "%out", "%core * 64"),
    )
    x, y = numbered(4, 64), np.zeros((2, 64), np.int16)
    run(text, x, y, scalars=[3, 1])
    assert np.array_equal(y, x[[3, 1]])
