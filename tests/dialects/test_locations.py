"""Errors and ops lead back to the user's own line and column, and to the Python line behind it."""

import pickle

import pytest
from stickwise.dialects import (
    Position,
    StickwiseError,
    argument_names,
    entry_function,
    operations,
    parse,
    position,
    python_position,
    source_excerpt,
    source_name,
    to_text,
)


def refusal(text):
    with pytest.raises(StickwiseError) as caught:
        parse(text, filename="k.mlir")
    return caught.value


def text_at(text, at):
    return text.split("\n")[at.line - 1][at.column - 1 :]


@pytest.mark.parametrize(
    "shape", [str, lambda text: text.replace("\n", " "), lambda text: text.replace(", ", ",\n")]
)
@pytest.mark.parametrize("name", ["kernel.ttir", "kernel.ktir"])
def test_every_op_is_found_where_it_was_written(samples, name, shape):
    text = shape(samples[name].replace("rows.py", "zeilen-ä.py"))
    module = parse(text, filename=name)
    for op in operations(module):
        if op.name not in ("builtin.module", "ktdp.region_terminator"):
            assert position(op).file == name
            assert (
                text_at(text, position(op)).lstrip('"').startswith(op.name.replace("func.return", "return"))
            )


@pytest.mark.parametrize(
    ("old", "new", "culprit", "message"),
    [
        ("tt.splat %zero : f32", "tt.splat %nought : f32", "%nought", "undeclared SSA value"),
        (
            "tt.splat %zero : f32 ->",
            "tt.splat %zero : f32 to",
            "to ",
            "'tt.splat' op: expected '->', found 'to'",
        ),
        ("tt.splat %zero", "tt.spalt %zero", "tt.spalt", "unknown op 'tt.spalt'"),
        ("tt.get_program_id x", "tt.get_program_id w", "w :", "expected"),
        ("<4xsi32>", "<?xsi32>", "<?xsi32>", "malformed !tt.tensordesc"),
        ("[{k = 0 : i64}", "[{k = #absent}", "#absent", "undefined symbol alias"),
        ("arith.addf %a, %b : f16", "arith.addi %a, %b : f16", "arith.addi", "must be signless"),
        ("%flipped, %start,", "%flipped,", "inputPrecision", "'tt.dot' op: expected an operand"),
    ],
)
def test_a_mistake_is_reported_where_it_is(samples, old, new, culprit, message):
    text = samples["kernel.ttir"].replace(old, new, 1)
    error = refusal(text)
    assert message in error.message
    assert text_at(text, error.position).startswith(culprit)
    assert str(error).startswith(f"k.mlir:{error.position.line}:{error.position.column}: error: ")


def test_columns_count_characters():
    text = 'func.func @f(%a: i32) attributes {note = "世界"} { %b = arith.addi %a, %c : i32\nreturn }'
    assert text_at(text, refusal(text).position).startswith("%c")


def test_the_python_line_is_that_of_the_kernel_itself(samples):
    module = parse(samples["kernel.ttir"])
    load = next(op for op in operations(module) if op.name == "tt.descriptor_load")
    assert python_position(load) == Position("rows.py", 6, 10)


@pytest.mark.parametrize("op", ["arith.addi %a, %a : f32", "tt.splat %a : f32 -> tensor<2xi32>"])
def test_a_malformed_op_keeps_its_python_line(op):
    error = refusal(
        f'func.func @f(%a: f32) {{\n  %b = {op} loc(#here)\n  return\n}}\n#here = loc("k.py":8:3)'
    )
    assert (error.position, error.python_position) == (("k.mlir", 2, 8), ("k.py", 8, 3))


def test_locations_survive_printing(samples):
    module = parse(samples["kernel.ttir"], filename="k.ttir")
    text = to_text(module, locations=True)
    again = parse(text, filename="printed.mlir")
    assert [(position(op), python_position(op)) for op in operations(again)] == [
        (position(op), python_position(op)) for op in operations(module)
    ]
    assert to_text(again, locations=True) == text


@pytest.mark.parametrize("kind", ["func", "tt"])
def test_argument_names(kind):
    arguments = '%x: i32,\n %arg1: i32 loc("y"), %0: i32, %arg0: i32, %p: i32 loc("twin"), %q: i32 loc("twin"), %result0: i32'
    module = parse(f"{kind}.func @f({arguments}) {{ {kind}.return }}")
    assert argument_names(entry_function(module)) == ["x", "y", "arg2", "arg3", "arg4", "arg5", "arg6"]


def test_value_names():
    text = 'func.func @f(%a: i32) {\n%sum = arith.addi %a, %a : i32\n%0 = arith.muli %a, %a : i32\n%1 = arith.subi %a, %a : i32 loc("gap")\nreturn }'
    module = parse(text, value_names=True)
    assert [source_name(op.result) for op in operations(module)[:3]] == ["sum", None, "gap"]


def test_excerpt():
    assert source_excerpt("\ufeffa\r\n\tb c\r\n", Position("k", 2, 4)) == "\tb c\n\t  ^"
    assert source_excerpt("a", Position("k", 3, 1)) == ""
    line, caret = source_excerpt("x" * 500 + "!" + "x" * 500, Position("k", 1, 501)).split("\n")
    assert len(line) < 200
    assert line[caret.index("^")] == "!"


def test_an_error_can_go_to_another_process(samples):
    module = parse(samples["kernel.ttir"], filename="k.ttir")
    load = next(op for op in operations(module) if op.name == "tt.descriptor_load")
    error = StickwiseError("no", load, [("because", load.operands[0]), ("and", None)])
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.python_position) == (str(error), ("rows.py", 6, 10))


@pytest.mark.parametrize(
    ("character", "named"),
    [("\xa0", "U+00A0 (no-break space)"), ("\u2013", "U+2013 (en dash)"), ("\x1b", "U+001B (unprintable)")],
)
def test_a_stray_character_is_named(character, named):
    error = refusal(f'module attributes {{my.name = "é", my.size = {character}1}} {{}}')
    assert str(error) == f"k.mlir:1:45: error: unexpected character {named}"
