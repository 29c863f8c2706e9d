"""Views of types, sets and ops, and the builders that go with them."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlir import ir
from stickwise import dialects
from stickwise.dialects import ktdp, named_operands, operations, parse, shared_context, to_text


def first(module, name):
    return next(op for op in operations(module) if op.name == name)


def attribute(text):
    return ir.Attribute.parse(text, shared_context())


def test_types():
    module = parse(
        "func.func private @f(!tt.ptr<bf16, 3>, !tt.tensordesc<2x8xui8>, !ktdp.access_tile<?x4xindex>, f16)"
    )
    pointer, descriptor, tile, other = dialects.function_type(first(module, "func.func")).inputs
    assert str(dialects.pointee(pointer)) == "bf16"
    block, element, unsigned = dialects.descriptor_type(descriptor)
    assert (block, str(element), unsigned) == ((2, 8), "i8", True)
    assert dialects.access_tile_shape(tile) == (None, 4)
    assert dialects.access_tile_type((None, 4), module.context) == tile
    assert [dialects.pointee(other), dialects.descriptor_type(pointer), dialects.future_type(tile)] == [
        None
    ] * 3


def test_operands_and_enums_by_name(samples):
    module = parse(samples["kernel.ttir"], value_names=True)
    store = named_operands(first(module, "tt.descriptor_store"))
    assert [dialects.source_name(value) for value in (store["desc"], store["src"], *store["indices"])] == [
        "xd",
        "all",
        "row",
        "c0",
    ]
    assert named_operands(first(module, "tt.atomic_rmw"))["mask"] is None
    assert dialects.enum_word(first(module, "tt.make_tensor_descriptor"), "padding") == "nan"
    program = parse(samples["program.dfir"])
    assert dialects.enum_word(first(program, "vectorchain.binary"), "binary_op") == "add"


def test_an_indirect_tile(samples):
    module = parse(samples["kernel.ktir"])
    tile = ktdp.IndirectTile.of(first(module, "ktdp.construct_indirect_access_tile"))
    assert [(str(s.map), s.table is not None) for s in tile.subscripts] == [
        ("(d0, d1, d2) -> (d1)", True),
        ("(d0, d1, d2) -> (d0 + d2)", False),
    ]


def test_what_is_built_verifies_and_reads_back():
    module = parse(
        "func.func @f(%base: index, %n: index) {\n%z = arith.constant dense<0.0> : tensor<1x64xf16>\nreturn }"
    )
    base, n = first(module, "func.func").regions[0].blocks[0].arguments
    members = attribute("affine_set<(t)[g] : (t - 2 * g >= 0, 2 * g + 1 - t >= 0)>")
    groups = attribute("affine_set<(g) : (g >= 0, 7 - g >= 0, 9 - g >= 0)>")
    with ir.Location.unknown(module.context), ir.InsertionPoint(first(module, "func.return")):
        (core,) = ktdp.tile_id()
        view = ktdp.memory_view(base, [n, 64], [64, 1], ir.F16Type.get(), space="ct_local", core=2)
        open_tile, row = ktdp.box_tile(view, [core, core], [n, 64]), ktdp.box_tile(view, [core, n], [1, 64])
        future = ktdp.inter_tile_produce([ktdp.load(row)], members, groups)
        total = ktdp.inter_tile_reduce(future, [first(module, "arith.constant").result], members)
        combiner = total.regions[0].blocks[0]
        ktdp.yield_reduced([combiner.arguments[0]], ip=ir.InsertionPoint(combiner))
        ktdp.store(total.result, row)
    dialects.verify(module)
    assert to_text(parse(to_text(module)), generic=True) == to_text(module, generic=True)
    described = ktdp.MemoryView.of(view.owner)
    assert (described.sizes[0], described.strides, described.space, described.core) == (
        n,
        [64, 1],
        "ct_local",
        2,
    )
    assert ktdp.AccessTile.of(open_tile.owner).extents[0] == n
    assert dialects.future_type(future.type).groups == groups


@pytest.mark.parametrize(
    "constraints", ["i + j >= 0, 3 - i >= 0, j == 0", "i >= 0, j == 0", "i mod 2 == 0, j == 0"]
)
def test_a_set_that_is_no_box(constraints):
    assert dialects.box_bounds(attribute(f"affine_set<(i, j) : ({constraints})>")) is None


_FACTORS = st.integers(-2, 2)
_CONSTRAINTS = st.builds(
    "{} * {} + {} * n + {} {} 0".format,
    _FACTORS,
    st.sampled_from("ij"),
    st.sampled_from([0, 0, 2]),
    st.integers(-5, 5),
    st.sampled_from([">=", ">=", "=="]),
)


@given(st.lists(_CONSTRAINTS, max_size=2), st.integers(0, 3))
def test_a_box_holds_exactly_the_points_of_its_set(extra, n):
    text = ", ".join(["i + 4 >= 0", "4 - i >= 0", "j >= 0", "n - 1 - j >= 0", *extra])
    points = attribute(f"affine_set<(i, j)[n] : ({text})>")
    box, (constraints, equalities) = dialects.box_bounds(points), dialects.set_constraints(points)
    assert box is not None or extra
    for point in itertools.product(range(-6, 7), repeat=2) if box else ():
        values = [dialects.evaluate(result, point, [n]) for result in constraints.results]
        inside = all(
            value == 0 if equality else value >= 0 for value, equality in zip(values, equalities, strict=True)
        )
        assert inside == all(
            low.at([n]) <= x <= high.at([n]) for x, (low, high) in zip(point, box, strict=True)
        )
