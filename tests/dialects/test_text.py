"""Reading and printing: both forms, every spelling, and files as people save them."""

import io
import re

import pytest
from mlir import ir
from stickwise.dialects import StickwiseError, argument_names, entry_function, operations, parse, to_text


def printed(source, **options):
    return to_text(parse(source), **options)


def stock(text):
    context = ir.Context()
    context.allow_unregistered_dialects = True
    return ir.Module.parse(text, context)


def test_both_forms_read_back_unchanged(sample):
    custom, generic = printed(sample), printed(sample, generic=True)
    assert printed(custom) == printed(generic) == custom
    assert printed(custom, generic=True) == printed(generic, generic=True) == generic


def test_stock_mlir_reads_the_generic_form(sample):
    module = parse(sample)
    assert [op.name for op in operations(stock(to_text(module, generic=True)))] == [
        op.name for op in operations(module)
    ]


def test_only_ops_without_custom_syntax_are_printed_generically(sample):
    assert set(re.findall(r'"([\w.]+)"\(', printed(sample))) <= {"tt.reduce", "tt.scan"}


@pytest.mark.parametrize(
    ("name", "line"),
    [
        (
            "kernel.ttir",
            "tt.func public @rows(%_: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %_: !tt.ptr<i32>, ",
        ),
        (
            "kernel.ttir",
            "%_ = tt.make_tensor_descriptor %_, [%_, %_], [%_, %_] {padding = 2 : i32} : <f16>, <4x128xf16>",
        ),
        (
            "kernel.ttir",
            "%_ = tt.dot %_, %_, %_, inputPrecision = tf32 : tensor<4x128xf16> * tensor<128x4xf16> -> ",
        ),
        ("kernel.ttir", "%_ = tt.load %_, %_, %_ : !tt.ptr<f32>"),
        (
            "kernel.ktir",
            "ktdp.construct_memory_view %_, sizes: [%_, 64], strides: [64, 1] {coordinate_set = #set, ",
        ),
        ("kernel.ktir", "ktdp.construct_access_tile %_[%_ * 2 + %_ * 4, 0] {"),
        ("kernel.ktir", "intermediate_variables(%_, %_) %_[ind(%_[%_]), (%_ + %_)] {"),
        ("kernel.ktir", "groups = affine_set<(d0) : (d0 >= 0, -d0 + 1 >= 0)>>"),
        (
            "kernel.ktir",
            "indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>]",
        ),
        (
            "program.dfir",
            "src:%_[%_, 0] dst:%_[symbol(%_) * 2, 0] time_symbols(%_), load_iv(%_:vector<64xf16>) {",
        ),
        ("program.dfir", "%_ = uniform.def_immutable_mapping([%_ -> %_], [%_ -> %_]):index"),
        ("device.mlir", '%_ = ktdf_arch.memory @dram {kind = "DDR", size = 1048576 : i64}'),
    ],
)
def test_custom_syntax(samples, name, line):
    assert line in re.sub(r"%\w+", "%_", printed(samples[name]))


def test_results_of_one_op_get_names_of_their_own_as_subscripts(samples):
    text = printed(samples["kernel.ktir"])
    x, y = re.search(r"(%\w+), (%\w+) = ktdp.get_compute_tile_id", text).groups()
    assert f"[{x} * 2 + {y} * 4, 0]" in text


def test_ops_that_differ_only_in_operands_keep_their_own():
    tile = "{access_tile_set = #s, access_tile_order = #m} : memref<9x9xf16> -> !ktdp.access_tile<1x1xindex>"
    pairs = [("%arg1", "%arg1"), ("%arg1", "%arg2"), ("%arg2", "%arg1"), ("%arg2", "%arg2")]
    lines = "\n".join(
        f"%{n} = ktdp.construct_access_tile %arg0[{a} + 1, {b}] {tile}" for n, (a, b) in enumerate(pairs)
    )
    text = printed(f"""#s = affine_set<(a, b) : (a == 0, b == 0)>
        #m = affine_map<(a, b) -> (a, b)>
        func.func @f(%arg0: memref<9x9xf16>, %arg1: index, %arg2: index) {{
        {lines}
        return }}""")
    assert re.findall(r"\[(%\w+) \+ 1, (%\w+)\]", text) == pairs


def test_properties_become_attributes():
    module = parse('%0 = "tt.make_range"() <{end = 4 : i32}> {start = 0 : i32, mine} : () -> tensor<4xi32>')
    assert list(operations(module)[0].attributes) == ["end", "mine", "start"]


def test_foreign_ops_and_attributes_survive():
    text = printed(
        'module @m attributes {my.note = "see #map7"} { "my.op"() {my.map = affine_map<(i) -> (i)>} : () -> () }'
    )
    assert 'module @m attributes {my.note = "see #map7"}' in text
    assert '"my.op"() {my.map = #map}' in text


def test_an_op_that_the_custom_form_cannot_express_is_printed_generically():
    module = stock(
        '%0 = "tt.get_program_id"() {axis = 7 : i32} : () -> i32\n%1 = "spyreop.addi32toi32"(%0, %0) : (i32, i32) -> i64'
    )
    assert to_text(module).count('"(') == 2


def test_one_op_can_be_printed(samples):
    module = parse(samples["kernel.ktir"])
    tile = next(op for op in operations(module) if op.name == "ktdp.construct_access_tile")
    assert re.match(r"%\w+ = ktdp.construct_access_tile %\w+\[%", to_text(tile))


_AROUND = "tt.func @f(%p: !tt.ptr<f32>, %d: !tt.tensordesc<4xf32>, %t: tensor<4xf32>, %s: f32, %i: i32) {{\n{}\ntt.return\n}}"
_MARKER = "{phys_src = array<i64: 0>, phys_op = array<i64: 0>, phys_arg = array<i64: 0>}"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("%0 = tt.get_program_id {axis = 1 : i32} : i32", "%0 = tt.get_program_id y : i32"),
        ("%0 = tt.splat %s : (f32) -> tensor<4xf32>", "%0 = tt.splat %s : f32 -> tensor<4xf32>"),
        (
            "%0 = tt.view %t : (tensor<4xf32>) -> tensor<2x2xf32>",
            "%0 = tt.reshape %t : tensor<4xf32> -> tensor<2x2xf32>",
        ),
        ("%0 = tt.load %p : f32", "%0 = tt.load %p : !tt.ptr<f32>"),
        ("tt.store %p, %s : !tt.ptr< f32, 1 >", "tt.store %p, %s : !tt.ptr<f32>"),
        (
            "%0 = tt.experimental_descriptor_load %d[%i] : !tt.tensordesc<tensor<4xf32>> -> tensor<4xf32>",
            "%0 = tt.descriptor_load %d[%i] : !tt.tensordesc<4xf32> -> tensor<4xf32>",
        ),
        (
            f"tt.spyre_tensor_layout %d {_MARKER} : <tensor<4xf32>>",
            f"tts.tensor_layout %d {_MARKER} : !tt.tensordesc<4xf32>",
        ),
        (
            f'"tt.spyre_tensor_layout"(%d) {_MARKER} : (!tt.tensordesc<4xf32>) -> ()',
            f"tts.tensor_layout %d {_MARKER} : <4xf32>",
        ),
        (
            "%0 = tt.load %p evictionPolicy = evict_last cacheModifier = cg : !tt.ptr<f32>",
            "%0 = tt.load %p cacheModifier = cg evictionPolicy = evict_last : !tt.ptr<f32>",
        ),
    ],
)
def test_older_triton_spellings(old, new):
    assert printed(_AROUND.format(old)) == printed(_AROUND.format(new))


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ("#ktdp.memory_space<global>", "#ktdp.spyre_memory_space<HBM>"),
        ("#ktdp.memory_space<ct_local, ct_id = 3>", "#ktdp.spyre_memory_space<LX, core=3>"),
        ("memref<?x64xf16>", "memref<?x64xf16, #ktdp.memory_space<global>>"),
        ("<(tensor<2x64xf16>), groups", "!ktdp.tile_future<tensor<2x64xf16>, groups"),
        ("#members -> <", "#members : tensor<2x64xf16> -> <"),
    ],
)
def test_older_ktir_spellings(samples, new, old):
    text = samples["kernel.ktir"]
    assert new in text
    assert printed(text.replace(new, old)) == printed(text)


def _outside_strings(text, old, new):
    return re.sub(rf'"[^"]*"|//.*|{re.escape(old)}', lambda found: new if found[0] == old else found[0], text)


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(lambda text: text.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(lambda text: text.replace("\n", "\r"), id="cr"),
        pytest.param(lambda text: text.encode("utf-8-sig"), id="byte-order-mark"),
        pytest.param(lambda text: _outside_strings(text, " ", "\t"), id="tabs"),
        pytest.param(lambda text: _outside_strings(text, " ", "\n"), id="wrapped"),
        pytest.param(lambda text: _outside_strings(text, ",", " , "), id="spaced"),
        pytest.param(lambda text: re.sub("//.*", "", text).replace("\n", " "), id="one-line"),
        pytest.param(lambda text: text.replace("\n", ' // } tt.load "{ <é 世\n'), id="comments"),
        pytest.param(lambda text: ("// Größe\n" + text).encode("latin-1"), id="latin-1-comment"),
        pytest.param(lambda text: text.replace("rows.py", "https://例/{tt.load.py"), id="odd-locations"),
    ],
)
def test_files_as_people_save_them(sample, saved):
    assert printed(saved(sample)) == printed(sample)


def test_several_functions_need_no_module():
    body = "tt.func @a() { tt.return }\nfunc.func @b() { return }"
    assert printed(body) == printed(f"module {{\n{body}\n}}")


def test_bytecode_paths_and_other_modules(samples, tmp_path):
    text = samples["kernel.ttir"]
    other = stock(printed(text, generic=True, locations=True))
    bytecode = io.BytesIO()
    other.operation.write_bytecode(bytecode)
    (tmp_path / "k.ttir").write_text(text)

    class TritonModule:
        def __str__(self):
            return text

    for source in (bytecode.getvalue(), other, TritonModule(), tmp_path / "k.ttir"):
        module = parse(source)
        assert to_text(module) == printed(text)
        assert argument_names(entry_function(module)) == ["x", "ids", "y", "M"]
    with pytest.raises(StickwiseError, match="cannot read this bytecode"):
        parse(bytecode.getvalue()[:200])
    with pytest.raises(StickwiseError, match=r"cannot read .*absent"):
        parse(tmp_path / "absent")


def test_weights_in_resources_survive():
    blob = "0x04000000" + "003C" * 2000
    body = "%w = arith.constant dense_resource<weights> : tensor<2000xf16>"
    assert blob in printed(
        f'module {{ {body} }}\n{{-# dialect_resources: {{ builtin: {{ weights: "{blob}" }} }} #-}}'
    )


def test_the_callers_context_is_used(samples):
    context = ir.Context()
    assert parse(samples["kernel.ktir"], context=context).context is context


def test_utf16_is_named(samples):
    with pytest.raises(StickwiseError, match="save it as UTF-8"):
        parse(samples["kernel.ttir"].encode("utf-16"))
