"""`stickwise check`."""

from dataclasses import replace

import numpy as np
import pytest
from stickwise import lowering, normalize
from stickwise.dialects import operations

SOFTMAX = "softmax.ttir --layout 'x=M, N @ stick' --layout 'y=M @ stick, N' --bind M=70 --bind N=256"
BROKEN = "stickwise-fold-maps"


def after_the_pass(monkeypatch, damage):
    """Makes one pass of the pipeline faulty."""
    sound = normalize.PASSES[BROKEN]

    def transform(module, options):
        sound.transform(module, options)
        for op in operations(module):
            damage(op)

    monkeypatch.setitem(normalize.PASSES, BROKEN, replace(sound, transform=transform))


@pytest.mark.parametrize("program", ["mlp.mlir", SOFTMAX])
def test_a_sound_pipeline_passes(stickwise, program):
    lines = stickwise(f"check {program}").out.splitlines()
    assert [line.split()[0] for line in lines] == ["source", *normalize.PASSES, *lowering.PASSES]
    assert lines[-1].endswith("same values")


def test_it_names_the_first_pass_that_changes_values(stickwise, monkeypatch):
    def swap_subtraction(op):
        if op.name == "arith.subf":
            op.operands[0], op.operands[1] = op.operands[1], op.operands[0]

    after_the_pass(monkeypatch, swap_subtraction)
    x = np.zeros((70, 256), np.float16)
    x[5, 9] = 20
    np.savez("in.npz", x=x, y=x)
    outcome = stickwise(f"check {SOFTMAX} --inputs in.npz --until normalize", expect=1)
    assert outcome.out.splitlines()[-1].split() == [BROKEN, "DIFFERS"]
    assert f"values first differ after {BROKEN}: arg1[5, 0] is 0.0039" in outcome.err
    assert "should be 0.0" in outcome.err


def test_it_names_a_pass_whose_output_does_not_run(stickwise, monkeypatch):
    def zero_the_step(op):
        if op.name == "scf.for":
            op.operands[2] = op.operands[0]  # the first program starts at row 0

    after_the_pass(monkeypatch, zero_the_step)
    assert (
        f"the IR after {BROKEN} does not run" in stickwise(f"check {SOFTMAX} --until normalize", expect=1).err
    )


def test_a_program_that_cannot_be_lowered_can_be_checked_up_to_its_normal_form(stickwise):
    wide = "func.func @f(%x: tensor<9xf64>) -> tensor<9xf64> {\n%y = math.exp %x : tensor<9xf64>\nreturn %y : tensor<9xf64> }"
    outcome = stickwise("check -", wide, expect=1)
    assert outcome.out.endswith("refused\n")
    assert "f64" in outcome.err
    assert stickwise("check - --until normalize", wide).out.endswith("same values\n")
