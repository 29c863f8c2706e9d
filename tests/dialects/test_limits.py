"""What would take MLIR's parser down is refused first."""

import subprocess
import sys

import pytest
from stickwise.dialects import MAX_NESTING, MAX_RANK, StickwiseError, parse, text


def attribute(value):
    return f"module attributes {{my.value = {value}}} {{}}"


def in_function(op):
    return f"func.func @f(%a: tensor<4xf32>, %b: tensor<2x4x2xf32>, %c: tensor<f32>, %s: f32) {{\n%r = {op}\nreturn }}"


def pooling(attributes):
    return in_function(
        "tensor.empty() : tensor<2x1x2xf32>\n"
        f"%p = linalg.pooling_nwc_max {attributes} ins(%b, %a : tensor<2x4x2xf32>, tensor<4xf32>)"
        " outs(%r : tensor<2x1x2xf32>) -> tensor<2x1x2xf32>"
    )


def generic_pad(low):
    return in_function(
        f'"tensor.pad"(%a) <{{operandSegmentSizes = array<i32: 1, 0, 0>, static_high = array<i64: 0>, static_low = array<i64: {low}>}}>'
        " ({ ^bb0(%i: index): tensor.yield %s : f32 }) : (tensor<4xf32>) -> tensor<5xf32>"
    )


def chain(step, count):
    return (
        "#a0 = [1]\n"
        + "".join(f"#a{i + 1} = {step.format(f'#a{i}')}\n" for i in range(count))
        + attribute(f"#a{count}")
    )


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (attribute("[" * 100_000 + "]" * 100_000), "nest deeper than the limit of 100"),
        ("tt.func @f() {" * 5000, "nest deeper"),
        (attribute("tensor<" + "1x" * (MAX_RANK + 1) + "f32>"), "more dims than the limit of 24"),
        (attribute("affine_map<(i) -> (" + "i + " * 100_000 + "i)>"), "1000 operators"),
        (attribute("affine_map<(i) -> (" + "-" * 100_000 + "i)>"), "1000 operators"),
        (chain("[{0}, {0}]", 60), "10000 parts"),
        (chain("[{0}]", 20_000), "1000 levels"),
        (attribute("dense<0> : tensor<9999999999x9999999999xi8>"), "more elements than the limit"),
        (attribute("array<index: 1>"), "an array holds"),
        (attribute("affine_map<(i) -> (i mod 0)>"), "right side of mod"),
        (
            in_function(
                "linalg.broadcast ins(%a : tensor<4xf32>) outs(%b : tensor<2x4x2xf32>) dimensions = [0, 0]"
            ),
            "distinct dims",
        ),
        (
            in_function("linalg.transpose ins(%a : tensor<4xf32>) outs(%a : tensor<4xf32>) permutation = [0"),
            "distinct dims",
        ),
        (
            in_function("linalg.reduce { arith.addf } outs(%c : tensor<f32>) dimensions = [0]"),
            "as many outs as ins",
        ),
        (
            in_function("tensor.collapse_shape %b [[], [0, 1, 2]] : tensor<2x4x2xf32> into tensor<1x16xf32>"),
            "none may be empty",
        ),
        (
            in_function(
                "tensor.pad %a low[-9] high[0] { ^bb0(%i: index): tensor.yield %s : f32 } : tensor<4xf32> to tensor<1xf32>"
            ),
            "not negative",
        ),
        (in_function("tensor.concat dim(-1) %a : (tensor<4xf32>) -> tensor<4xf32>"), "must not be negative"),
        (r'func.func @f(%x: f32 loc("\FF")) { return }', "not UTF-8"),
        (generic_pad(2**63 - 1), "padding must be a size"),
        (pooling(f"{{strides = dense<{2**63 - 1}> : tensor<1xi64>}}"), "strides must be below"),
        (pooling(f"{{dilations = dense<[{-(2**63)}]> : tensor<1xi64>}}"), "dilations must be below"),
        (pooling("{linalg.memoized_indexing_maps = [2, 2, 2]}"), "a list of affine maps"),
        (pooling("<2>"), "expected an attribute dictionary"),
        (attribute(f"affine_map<(i) -> (i * {2**63 - 1})>"), "below the limit of 10^17"),
        (
            in_function(
                "linalg.reduce { arith.addf } ins(%a : tensor<4xf32>) outs(%c : tensor<f32>) dimensions = [\u0663]"
            ),
            "distinct dims",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_refused(source, cause):
    with pytest.raises(StickwiseError) as caught:
        parse(source)
    assert cause in caught.value.message


def test_what_is_just_within_the_limits_is_read():
    depth = MAX_NESTING - 2
    loops = "dataflow.program_unit iter_arg : %u{0} -> (%a) : {{\n"
    nest = "".join(map(loops.format, range(depth))) + "}" * depth
    module = parse(f"func.func @f(%a: index, %b: tensor<{'1x' * MAX_RANK}f32>) {{ {nest} return }}")
    assert text.to_text(module).count("program_unit") == depth


@pytest.mark.parametrize("source", [generic_pad(1), pooling("{strides = dense<2> : tensor<1xi64>}")])
def test_the_sound_twins_of_fatal_mistakes_are_read_in_either_form(source):
    module = parse(source)
    assert str(parse(text.to_text(module, generic=True))) == str(module)


def test_escapes_that_spell_text_are_read():
    module = parse(attribute(r'"\C3\A9 \\FF"'))
    assert module.operation.attributes["my.value"].value == "é \\FF"


def test_brackets_in_strings_and_comments_do_not_count():
    assert "(((" in str(parse(attribute(f'"{"(" * 500}"') + " // " + "{" * 500))


def test_file_size(monkeypatch):
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 1 << 20)
    with pytest.raises(StickwiseError, match="larger than the limit of 1 MB"):
        parse(" " * (1 << 20) + " ")


def test_a_command_can_report_a_native_fault():
    script = (
        "import os, stickwise.dialects as d\nwith d.exit_on_native_fault('k.mlir: error: broken'): os.abort()"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "k.mlir: error: broken\n")
