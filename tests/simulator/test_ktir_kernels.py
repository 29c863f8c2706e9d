"""KTIR: tiles of every kind, memory spaces, and values that pass between programs."""

import numpy as np
import pytest
from stickwise.dialects import StickwiseError, parse
from stickwise.simulator import run

X = np.arange(24, dtype=np.float32).reshape(4, 6)


def box(*extents, first=0):
    rows = [
        f"d{d} - {0 if d else first} >= 0, {n - 1 + (0 if d else first)} - d{d} >= 0"
        for d, n in enumerate(extents)
    ]
    return f"affine_set<({', '.join(f'd{d}' for d in range(len(extents)))}) : ({', '.join(rows)})>"


def view(base, rows=4, space="global", first=0):
    return f"ktdp.construct_memory_view {base}, sizes: [{rows}, 6], strides: [6, 1] {{coordinate_set = {box(rows, 6, first=first)}, memory_space = #ktdp.memory_space<{space}>}} : memref<{rows}x6xf32>"


def tile(name, at, shape, points=None, order="d0, d1", rows=4):
    points = points or box(*map(int, shape.split("x")))
    return f"ktdp.construct_access_tile {name}{at} {{access_tile_set = {points}, access_tile_order = affine_map<(d0, d1) -> ({order})>}} : memref<{rows}x6xf32> -> !ktdp.access_tile<{shape}xindex>"


def copy(source, target, shape, tag=""):
    return f"""%from{tag} = {source}
      %to{tag} = {target}
      %v{tag} = ktdp.load %from{tag} : <{shape}xindex> -> tensor<{shape}xf32>
      ktdp.store %v{tag}, %to{tag} : tensor<{shape}xf32>, <{shape}xindex>
    """


def launch(body, grid=1, extra="", **inputs):
    text = f"""func.func @k(%x: index, %y: index{extra}) attributes {{grid = [{grid}]}} {{
      %c0 = arith.constant 0 : index
      %id = ktdp.get_compute_tile_id : index
      %vx = {view("%x")}
      %vy = {view("%y")}
      {body}
      return
    }}"""
    return run(parse(text), {"x": X, "y": np.zeros_like(X), **inputs})


def test_each_program_moves_its_own_tile_and_the_bytes_are_counted():
    result = launch(copy(tile("%vx", "[3 - %id, 2]", "1x4"), tile("%vy", "[%id, %c0]", "1x4"), "1x4"), 4)
    assert (result.outputs["y"] == np.pad(X[::-1, 2:], [(0, 0), (0, 2)])).all()
    assert result.report["memory_bytes"] == 2 * 16 * 4


def test_a_tile_may_not_leave_its_view_even_for_the_next_row():
    with pytest.raises(
        StickwiseError, match=r"'ktdp.load': it reaches index 6 in dim 1 of a view of sizes \[4, 6\]"
    ):
        launch(copy(tile("%vx", "[0, 3]", "1x4"), tile("%vy", "[0, 0]", "1x4"), "1x4"))


def test_tiles_whose_extent_differs_between_programs():
    points = "affine_set<(d0, d1)[s0] : (d0 == 0, d1 >= 0, s0 - 1 - d1 >= 0)>"
    source, target = (tile(name, "[%id, 0] symbols(%id)", "1x?", points) for name in ("%vx", "%vy"))
    assert (launch(copy(source, target, "1x?"), 4).outputs["y"] == np.tril(X, -1)).all()


def test_points_are_visited_in_the_tiles_order():
    body = copy(tile("%vx", "[0, 0]", "3x2", box(2, 3), "d1, d0"), tile("%vy", "[0, 0]", "3x2"), "3x2")
    assert (launch(body).outputs["y"][:3, :2] == X[:2, :3].T).all()
    triangle = "affine_set<(d0, d1) : (d1 >= 0, d0 - d1 >= 0, 2 - d0 >= 0)>"
    body = copy(tile("%vx", "[1, 1]", "1x6", triangle), tile("%vy", "[0, 0]", "1x6"), "1x6")
    assert (launch(body).outputs["y"][0] == X[1:, 1:4][np.tril_indices(3)]).all()


def test_an_indirect_tile():
    gather = f"""ktdp.construct_indirect_access_tile intermediate_variables(%r, %c) %vx[ind(%vi[%id + %r]), (%c)]
        {{variables_space_set = {box(1, 6)}, variables_space_order = affine_map<(d0, d1) -> (d0, d1)>}} : memref<4x6xf32>, memref<4xi32> -> !ktdp.access_tile<1x6xindex>"""
    body = f"""%vi = ktdp.construct_memory_view %ids, sizes: [4], strides: [1] {{coordinate_set = {box(4)}, memory_space = #ktdp.memory_space<global>}} : memref<4xi32>
      {copy(gather, tile("%vy", "[%id, 0]", "1x6"), "1x6")}"""
    ids = np.array([2, 2, 0, 3], np.int32)
    assert (launch(body, 4, ", %ids: index", ids=ids).outputs["y"] == X[ids]).all()
    with pytest.raises(StickwiseError, match="index 4 is outside dim 0"):
        launch(body, 4, ", %ids: index", ids=ids + 1)


def test_each_core_has_a_scratchpad_that_a_distributed_view_reaches():
    body = f"""%own = {view("%c0", 2, "ct_local")}
      {copy(tile("%vx", "[2 - 2 * %id, 0]", "2x6"), tile("%own", "[0, 0]", "2x6", rows=2), "2x6", "1")}
      %top = {view("%c0", 2, "ct_local, ct_id = 0")}
      %bottom = {view("%c0", 2, "ct_local, ct_id = 1", first=2)}
      %both = ktdp.construct_distributed_memory_view (%top, %bottom : memref<2x6xf32>, memref<2x6xf32>) : memref<4x6xf32>
      {copy(tile("%both", "[1, 0]", "3x6"), tile("%vy", "[0, 0]", "3x6"), "3x6", "2")}"""
    assert (launch(body, 2).outputs["y"][:3] == X[[3, 0, 1]]).all()


def test_constant_addresses_are_keyed_and_may_overlap():
    body = f"""%first = arith.constant 4096 : index
      %second = arith.constant 4108 : index
      %va = {view("%first")}
      %vb = {view("%second")}
      {copy(tile("%vb", "[0, 0]", "4x6"), tile("%vy", "[0, 0]", "4x6"), "4x6")}"""
    outputs = launch(body, **{"global@4096": X}).outputs
    assert (outputs["y"][:2] == X[2:]).all() and np.isnan(outputs["y"][2:]).all()
    assert (outputs["global@4096"] == X).all()


EXCHANGE = f"""%mine = {tile("%vx", "[%id, 0]", "1x6")}
  %v = ktdp.load %mine : <1x6xindex> -> tensor<1x6xf32>
  %future = ktdp.inter_tile_produce producer_tiles_per_group = affine_set<(i)[g] : (i - 2 * g >= 0, 2 * g + 1 - i >= 0)> -> FUTURE {{
  ^bb0(%g: index):
    ktdp.yield_partial %v : tensor<1x6xf32>
  }}
  %ones = arith.constant dense<1.0> : tensor<1x6xf32>
  %r = ktdp.inter_tile_reduce(%future) consumer_tiles_per_group = affine_set<(i)[g] : (i - 2 * g == 0)>, identity(%ones : tensor<1x6xf32>) : FUTURE -> tensor<1x6xf32> {{
  ^bb0(%a: tensor<1x6xf32>, %b: tensor<1x6xf32>):
    %p = arith.mulf %a, %b : tensor<1x6xf32>
    ktdp.yield_reduced %p : tensor<1x6xf32>
  }}
  %out = {tile("%vy", "[%id, 0]", "1x6")}
  ktdp.store %r, %out : tensor<1x6xf32>, <1x6xindex>
""".replace("FUTURE", "!ktdp.tile_future<(tensor<1x6xf32>), groups = affine_set<(g) : (g >= 0, 1 - g >= 0)>>")


def test_only_consumers_get_their_groups_result():
    y = launch(EXCHANGE, 4).outputs["y"]
    assert (y[::2] == X[::2] * X[1::2]).all() and np.isnan(y[1::2]).all()


def test_a_producer_that_never_arrives_is_a_deadlock():
    body = f"%three = arith.constant 3 : index\n %early = arith.cmpi ult, %id, %three : index\n scf.if %early {{ {EXCHANGE} }}"
    with pytest.raises(StickwiseError, match="waits for program 3"):
        launch(body, 4)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("spyreop.silu %a : f32", lambda a: a / (1 + np.exp(-a))),
        ("spyreop.reciprocal %a : f32", lambda a: 1 / a),
        ("spyreop.compare <greaterthan> %a, %half : f32", lambda a: a > 0.5),
    ],
)
def test_spyreop_bodies(op, expected):
    text = f"""func.func @f(%x: tensor<3xf32>) -> tensor<3xf32> {{
      %half = arith.constant 0.5 : f32
      %y = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}} outs(%x : tensor<3xf32>) {{
      ^bb0(%a: f32):
        %r = {op}
        linalg.yield %r : f32
      }} -> tensor<3xf32>
      return %y : tensor<3xf32>
    }}"""
    x = np.array([-2, 0.5, 3], np.float32)
    np.testing.assert_allclose(run(parse(text), {"x": x}).outputs["result0"], expected(x), 1e-6)


def test_a_scratchpad_is_poison_unless_it_is_given_contents():
    body = f"""%at = arith.constant 12 : index
      %own = {view("%at", space="ct_local")}
      {copy(tile("%own", "[0, 0]", "4x6"), tile("%vy", "[0, 0]", "4x6"), "4x6")}"""
    assert np.isnan(launch(body).outputs["y"]).all()
    assert (launch(body, **{"ct_local@12": X}).outputs["y"] == X).all()
