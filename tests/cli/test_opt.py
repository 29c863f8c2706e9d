"""`stickwise opt`."""

import re
from pathlib import Path

import pytest
from stickwise import lowering, normalize

TWICE = """\
func.func @twice(%x: f32) -> f32 {
  %a = arith.addf %x, %x : f32
  %b = arith.addf %x, %x : f32
  %c = arith.mulf %a, %b : f32
  return %c : f32
}
"""
UNDEFINED = "func.func @bad() -> f32 {\n  return %nothing : f32\n}\n"
LAYOUT = "--layout 'x=M @ stick, K'"


def test_it_reads_standard_input_and_runs_upstream_passes(stickwise):
    assert stickwise("opt", TWICE).out.count("arith.addf") == 2
    assert stickwise("opt --cse", TWICE).out.count("arith.addf") == 1
    assert stickwise("opt - -cse -mlir-print-op-generic", TWICE).out.count('"arith.addf"') == 1


@pytest.mark.parametrize(
    "flags",
    [
        f"{LAYOUT} --stickwise-normalize",
        f"{LAYOUT} {' '.join(f'--{name}' for name in normalize.PASSES)}",
        f"{LAYOUT} --pass-pipeline='builtin.module(stickwise-normalize, func.func(cse))'",
        """-p 'stickwise-normalize{layout="x=M @ stick, K"}'""",
        """--stickwise-normalize='layout="x=M @ stick, K" data-layout=device'""",
    ],
)
def test_every_spelling_gives_the_normal_form(stickwise, flags):
    assert stickwise(f"opt {flags} mlp.mlir").out == stickwise(f"normalize mlp.mlir {LAYOUT}").out


def test_lowering_is_a_pass_too(stickwise):
    assert stickwise("opt mlp.mlir --stickwise-lower").out == stickwise("lower mlp.mlir").out


def test_passes_pipe_from_one_process_to_the_next(stickwise):
    text = Path("softmax.ttir").read_text()
    for at, name in enumerate(normalize.PASSES):
        text = stickwise(f"opt --{name} {'' if at else LAYOUT}", text).out
    assert text == stickwise(f"normalize softmax.ttir {LAYOUT}").out


def test_dumps_and_times_go_to_standard_error_in_order(stickwise):
    flags = "--canonicalize='top-down=false max-iterations=2' --stickwise-prepare --affine-loop-fusion"
    outcome = stickwise(f"opt {flags} --mlir-print-ir-after-all --mlir-timing", TWICE)
    names = ["canonicalize{top-down=false max-iterations=2}", "stickwise-prepare", "affine-loop-fusion"]
    assert re.findall(r"IR Dump After (.*) //-", outcome.err) == names
    assert re.findall(r"%\)  (.*)", outcome.err) == ["Parser", *names, "Output", "Total"]
    assert outcome.out == stickwise(f"opt {flags}", TWICE).out


def test_a_function_pass_is_nested_for_its_flag(stickwise):
    dumps = stickwise("opt --affine-scalrep --mlir-print-ir-before-all", TWICE).err
    assert "IR Dump Before func.func(affine-scalrep)" in dumps


def test_after_change_skips_idle_passes(stickwise):
    assert stickwise("opt --cse --cse --mlir-print-ir-after-change", TWICE).err.count("IR Dump") == 1


def test_debuginfo_leads_back_to_the_source(stickwise):
    assert '"mlp.mlir":6:14' in stickwise("opt mlp.mlir --stickwise-normalize --mlir-print-debuginfo").out


def test_bytecode_is_written_and_read(stickwise):
    stickwise("opt softmax.ttir --emit-bytecode -o softmax.mlirbc")
    assert Path("softmax.mlirbc").read_bytes().startswith(b"ML\xefR")
    assert stickwise("opt softmax.mlirbc").out == stickwise("opt softmax.ttir").out


def test_pieces_fail_alone_and_keep_their_lines(stickwise):
    Path("pieces.mlir").write_text("// -----\n".join([TWICE, UNDEFINED, TWICE]))
    outcome = stickwise("opt --split-input-file pieces.mlir --cse", expect=1)
    assert [piece.count("arith.addf") for piece in outcome.out.split("// -----\n")] == [1, 0, 1]
    assert outcome.err.startswith("pieces.mlir:9:10: error: ")
    stickwise("opt --split-input-file pieces.mlir -o out.mlir", expect=1)
    assert not Path("out.mlir").exists()


@pytest.mark.parametrize(
    "body",
    [
        "  return %nothing : f32 // expected-error {{undeclared SSA value}}",
        "  // expected-error @+1 {{undeclared}}\n  return %nothing : f32",
        "  return %nothing : f32\n  // expected-error@-1 {{undeclared}}",
        "  // expected-error @below {{undeclared}}\n  // expected-error @below {{SSA}}\n  return %nothing : f32",
        "  return %nothing : f32\n  // expected-error-re @above {{use of {{[a-z]+}} SSA}}",
    ],
)
def test_expected_diagnostics_pass(stickwise, body):
    text = f"{TWICE}// -----\nfunc.func @bad() -> f32 {{\n{body}\n}}"
    assert stickwise("opt --split-input-file --verify-diagnostics", text).err == ""


def test_unexpected_and_missing_diagnostics_fail(stickwise):
    text = "// expected-error @+1 {{undeclared}}\n" + UNDEFINED
    errors = re.findall(r"<stdin>:(.*)", stickwise("opt --verify-diagnostics", text, expect=1).err)
    assert errors == [
        "3:10: error: unexpected error: use of undeclared SSA value name",
        '1:4: error: expected error "undeclared" was not produced',
    ]


def test_our_refusals_and_upstream_remarks_can_be_expected(stickwise):
    refused = """// expected-error @+1 {{32}}
func.func @f(%x: tensor<128xf32> {stickwise.layout = "(d0) -> (d0 floordiv 64, d0 mod 64)"}) {
  return
}"""
    assert stickwise("opt --stickwise-normalize --verify-diagnostics", refused).out == ""
    remarked = """// expected-remark @+1 {{here}}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    transform.debug.emit_remark_at %root, "here" : !transform.any_op
    transform.yield
  }
}"""
    stickwise("opt --transform-interpreter --verify-diagnostics", remarked)
    assert stickwise("opt --transform-interpreter", remarked).err.startswith("<stdin>:2:1: remark: here")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--canonicalise", "--canonicalise is neither a flag nor a pass"),
        ("--stickwise-normalise", "did you mean stickwise-normalize?"),
        ("--canonicalize=speed=3", "cannot use canonicalize{speed=3}"),
        ("--stickwise-normalize=speed=3", "has no option speed=3"),
        ("--stickwise-normalize=grid=none", "expected positive sizes"),
        ("--stickwise-infer-layouts", "stickwise-prepare"),
        ("-p 'builtin.module(cse'", "expected ')'"),
        ("-p 'cse)'", "unmatched ')'"),
        ("-p 'func.func(stickwise-prepare)'", "runs on the whole module"),
        ("-p cse --cse", "cannot be combined"),
    ],
)
def test_a_bad_pipeline(stickwise, flags, message):
    assert message in stickwise(f"opt mlp.mlir {flags}", expect=1).err


def test_help_lists_every_pass(stickwise):
    listed = re.findall(r"^  --(stickwise\S+)", stickwise("opt --help").out, re.MULTILINE)
    assert {*normalize.PASSES, *lowering.PASSES} < set(listed)
