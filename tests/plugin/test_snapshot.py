"""What a snapshot holds, and how two of them are compared."""

import pytest
from mlir import ir
from stickwise.dialects import parse
from stickwise.testing.snapshot import MAX_DIFF_LINES, canonical_text, deferring_to_snapshots, short_diff

PLAIN = """
#same = affine_map<(i) -> (i)>
func.func @f(%x: tensor<8xf32>, %p: !tt.ptr<f32>) -> tensor<8xf32> {
  %s = tt.load %p : !tt.ptr<f32>
  %y = linalg.generic {indexing_maps = [#same], iterator_types = ["parallel"]} outs(%x : tensor<8xf32>) {
  ^bb0(%a: f32):
    %b = arith.addf %a, %s : f32
    linalg.yield %b : f32
  } -> tensor<8xf32>
  return %y : tensor<8xf32>
}
"""


@pytest.mark.parametrize(
    "variant",
    [
        PLAIN.replace("%y", "%result").replace("%x", "%input"),
        PLAIN.replace("#same", "#map7"),
        PLAIN.replace("[#same]", "[affine_map<(d0) -> (d0)>]"),
        PLAIN.replace("%s : f32", '%s : f32 loc("b"("/home/kernel.py":3:4))'),
        f"// a comment\nmodule {{{PLAIN.partition('(i)>')[2]}}}".replace("#same", "affine_map<(k) -> (k)>"),
    ],
    ids=["names", "alias", "inline", "locations", "wrapper"],
)
def test_incidentals_leave_no_trace(variant):
    assert variant != PLAIN
    assert (
        canonical_text(variant)
        == canonical_text(parse(variant, filename="other.mlir"))
        == canonical_text(PLAIN)
    )


def test_a_snapshot_is_mlir_that_reads_back():
    text = canonical_text(PLAIN)
    assert canonical_text(text) == text
    assert "tt.load %arg1" in text


def chain(ops):
    return "\n".join(f"%{at + 1} = math.{op} %{at}" for at, op in enumerate(ops))


def test_a_new_op_is_one_line_of_diff_though_it_renumbers_the_rest():
    ops = ["exp", "sin", "cos", "tan", "log"]
    assert short_diff(chain(ops), chain([ops[0], "sqrt", *ops[1:]])) == [
        "@@ line 1",
        "  %1 = math.exp %0",
        "+ %2 = math.sqrt %1",
        "  %3 = math.sin %2",
    ]


def test_swapped_operands_show():
    assert short_diff("subf %0, %1", "subf %1, %0")[1:] == ["- subf %0, %1", "+ subf %1, %0"]


def test_a_long_diff_is_cut():
    lines = short_diff(chain(["exp"] * 100), chain(["log"] * 100))
    assert lines[MAX_DIFF_LINES:] == [f"... and {201 - MAX_DIFF_LINES} more lines"]


def test_modules_compare_as_before_during_and_after_a_test():
    original = ir.Module.__eq__
    module, other = parse(PLAIN), parse(PLAIN)
    with deferring_to_snapshots():
        assert module == module
        assert module.operation != other.operation
        assert len({module.operation, module.operation}) == 1
    assert ir.Module.__eq__ is original
