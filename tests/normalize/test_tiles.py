import numpy as np
import pytest

ON_N, ON_M = "M, N @ stick", "M @ stick, N"
ORDER = "affine_map<(i, j) -> (i, j)>"


def box(*ranges):
    dims = "ij"[: len(ranges)]
    sides = ", ".join(
        f"{d} - {low} >= 0, {high - 1} - {d} >= 0" for d, (low, high) in zip(dims, ranges, strict=True)
    )
    return f"affine_set<({', '.join(dims)}) : ({sides})>"


def view(name, base, rows, first=0):
    return (
        f"%{name} = ktdp.construct_memory_view %{base}, sizes: [{rows}, 40], strides: [40, 1] "
        f"{{coordinate_set = {box((first, first + rows), (0, 40))}, memory_space = #ktdp.memory_space<global>}} : memref<{rows}x40xf32>\n"
    )


def tile(name, of, anchor, shape, points, order=ORDER, rows=8):
    return (
        f"%{name} = ktdp.construct_access_tile %{of}[{anchor}] {{access_tile_set = {points}, access_tile_order = {order}}}"
        f" : memref<{rows}x40xf32> -> !ktdp.access_tile<{shape}xindex>\n"
    )


def copy(tiles, shape, arguments=""):
    """A kernel that copies tile %from to tile %to."""
    return f"""func.func @copy(%x: index, %y: index{arguments}) attributes {{grid = [2]}} {{
      %core = ktdp.get_compute_tile_id : index
      {view("xv", "x", 8)}{view("yv", "y", 8)}{tiles}
      %v = ktdp.load %from : !ktdp.access_tile<{shape}xindex> -> tensor<{shape}xf32>
      ktdp.store %v, %to : tensor<{shape}xf32>, !ktdp.access_tile<{shape}xindex>
      return
    }}"""


@pytest.fixture(params=[ON_N, ON_M, None])
def layouts(request):
    return request.param and {"x": request.param, "y": request.param}


def test_an_anchor_map_an_offset_set_and_a_transposing_order(normalized, data, layouts):
    tiles = tile("from", "xv", "%core * 4, 30", "3x4", box((0, 4), (1, 4)), "affine_map<(i, j) -> (j, i)>")
    tiles += tile("to", "yv", "%core * 3, 0", "3x4", box((0, 3), (0, 4)))
    x, y = data(np.float32, 8, 40), data(np.float32, 8, 40)
    want = y.copy()
    want[:6, :4] = np.vstack([x[:4, 31:34].T, x[4:, 31:34].T])
    normalized(copy(tiles, "3x4"), {"x": x, "y": y}, {"y": want}, layouts=layouts)


@pytest.mark.parametrize("gathers", [True, False])
def test_an_indirect_tile_becomes_a_loop_of_rows(normalized, data, layouts, gathers, ir_snapshot):
    direct, indirect = ("to", "from") if gathers else ("from", "to")
    tiles = tile(direct, "yv" if gathers else "xv", "%core * 4, 0", "4x40", box((0, 4), (0, 40)))
    tiles += f"""
      %table = ktdp.construct_memory_view %rows, sizes: [8], strides: [1] {{coordinate_set = {box((0, 8))}, memory_space = #ktdp.memory_space<global>}} : memref<8xi32>
      %{indirect} = ktdp.construct_indirect_access_tile intermediate_variables(%i, %j) %{"xv" if gathers else "yv"}[ind(%table[%core * 4 + %i]), (%j)]
        {{variables_space_set = {box((0, 4), (0, 40))}, variables_space_order = {ORDER}}} : memref<8x40xf32>, memref<8xi32> -> !ktdp.access_tile<4x40xindex>"""
    x, rows = data(np.float32, 8, 40), np.array([3, 0, 7, 1, 6, 2, 5, 4], np.int32)
    want = x[rows] if gathers else x[rows.argsort()]
    text = normalized(
        copy(tiles, "4x40", ", %rows: index"), {"x": x, "y": x, "rows": rows}, {"y": want}, layouts=layouts
    )
    if gathers and layouts == {"x": ON_N, "y": ON_N}:
        assert text == ir_snapshot


def test_a_tile_of_a_distributed_view_takes_a_share_from_each_member(normalized, data, layouts):
    tiles = view("zv", "z", 3, first=8)
    tiles += "%both = ktdp.construct_distributed_memory_view(%xv, %zv : memref<8x40xf32>, memref<3x40xf32>) : memref<11x40xf32>\n"
    tiles += tile("from", "both", "%core * 4 + 2, 0", "4x40", box((0, 4), (0, 40)), rows=11)
    tiles += tile("to", "yv", "%core * 4, 0", "4x40", box((0, 4), (0, 40)))
    x, z = data(np.float32, 8, 40), data(np.float32, 3, 40)
    normalized(
        copy(tiles, "4x40", ", %z: index"),
        {"x": x, "y": x, "z": z},
        {"y": np.vstack([x, z])[2:10]},
        layouts=layouts,
    )


def test_a_tile_that_is_no_box_is_refused(refusal):
    triangle = "affine_set<(i, j) : (j >= 0, i - j >= 0, 3 - i >= 0)>"
    tiles = tile("from", "xv", "0, 0", "4x4", triangle) + tile("to", "yv", "0, 0", "4x4", box((0, 4), (0, 4)))
    assert "ktdp.construct_access_tile: its set must be a box" in refusal(copy(tiles, "4x4"))


@pytest.mark.parametrize(
    ("op", "answer"),
    [
        ("spyreop.silu %a", lambda x: x / (1 + np.exp(-x))),
        ("spyreop.realdiv %a, %three", lambda x: x / 3),
        (
            "spyreop.softplus %a beta 2.0 threshold 5.0",
            lambda x: np.where(2 * x > 5, x, np.log1p(np.exp(2 * x)) / 2),
        ),
        ("spyreop.compare <greaterequal> %a, %three", lambda x: 1.0 * (x >= 3)),
        ("spyreop.select %a, %a, %three", lambda x: np.where(x, x, 3)),
    ],
)
def test_intrinsics_with_a_public_meaning_become_arith_and_math(normalized, data, op, answer):
    source = f"""func.func @f(%x: tensor<70xf16>) -> tensor<70xf16> {{
      %y = linalg.map ins(%x : tensor<70xf16>) outs(%x : tensor<70xf16>) (%a: f16, %unused: f16) {{
        %three = spyreop.constant 3.0 : f16
        %r = {op} : f16
        linalg.yield %r : f16
      }}
      return %y : tensor<70xf16>
    }}"""
    x = data(np.float16, 70)
    assert "spyreop" not in normalized(source, {"x": x}, {"result0": answer(x.astype(np.float64))})
