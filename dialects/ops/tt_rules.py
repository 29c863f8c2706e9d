"""What each `tt` op must satisfy beyond its declared types and attributes. A rule returns the fault."""

from __future__ import annotations

import math
from typing import Any

from mlir import ir

from ..syntax import kinds
from ..types import descriptor_type, element_of, pointee, shape_of
from .parts import Parts, listed


def _result_is(op: Parts, shape: list[int], element: ir.Type, group: str = "result") -> str | None:
    found = op.type(group)
    if list(shape_of(found) or ()) == shape and element_of(found) == element:
        return None
    wanted = "x".join([*map(str, shape), str(element)])
    return f"'{group}' must be {f'tensor<{wanted}>' if shape else wanted}, not {found}"


def same_shape(op: Parts) -> str | None:
    types = [type for group in op.types.values() for type in group]
    return None if len(set(map(shape_of, types))) <= 1 else f"the shapes of {listed(types)} differ"


def _axis_fault(op: Parts, rank: int) -> str | None:
    return None if 0 <= op.value("axis") < rank else f"axis must be in [0, {rank}), not {op.value('axis')}"


def function(op: Parts) -> str | None:
    signature, blocks = op.value("function_type"), op.op.regions[0].blocks
    if op.op.parent is None or op.op.parent.name != "builtin.module":
        return "it must stand directly in a module"
    for key, types in (("arg_attrs", signature.inputs), ("res_attrs", signature.results)):
        if op.attributes[key] is not None and len(op.attributes[key]) != len(types):
            return f"{key} must have {len(types)} entries"
    if len(blocks) and list(blocks[0].arguments.types) != list(signature.inputs):
        return f"its body must take {listed(signature.inputs)}"
    for block in blocks:
        last = block.operations[-1].operation if len(block.operations) else None
        if last is None or (last.name != "tt.return" and not len(last.successors)):
            return "its body must end in tt.return"
    return None


def _signature_of(function: Any) -> ir.FunctionType | None:
    attribute = function.attributes.get("function_type")
    return attribute.value if kinds.FUNCTION_TYPE.holds(attribute) else None


def returned(op: Parts) -> str | None:
    signature = _signature_of(op.op.parent)
    if signature is None or list(signature.results) == op.types["values"]:
        return None
    return f"it returns {listed(op.types['values'])} from a function that gives {listed(signature.results)}"


def call(op: Parts) -> str | None:
    module = op.op.parent
    while module is not None and module.name != "builtin.module":
        module = module.parent
    name = op.attributes["callee"]
    try:
        signature = _signature_of(ir.SymbolTable(module)[name.value]) if module else None
    except KeyError:
        signature = None
    if signature is None:
        return f"there is no function {name}"
    if [list(signature.inputs), list(signature.results)] != [op.types["arguments"], op.types["results"]]:
        return f"{name} has the type {signature}"
    return None


def make_descriptor(op: Parts) -> str | None:
    descriptor, target = descriptor_type(op.type("result")), pointee(op.type("base"))
    assert descriptor is not None
    if len(op.types["shape"]) != len(descriptor.block):
        return (
            f"it has {len(op.types['shape'])} sizes and strides for a block of rank {len(descriptor.block)}"
        )
    if str(target).lstrip("su") != str(descriptor.element):
        return f"the pointer is to {target}, but the block holds {descriptor.element}"
    if op.attributes["padding"] is not None and op.value("padding") == 2 and "f" not in str(target):
        return f"NaN padding needs floats, not {target}"
    return None


def block_access(op: Parts) -> str | None:
    descriptor = descriptor_type(op.type("desc"))
    assert descriptor is not None
    data = "src" if "src" in op.types else "result"
    if len(op.types["indices"]) != len(descriptor.block):
        return f"it has {len(op.types['indices'])} offsets for a block of rank {len(descriptor.block)}"
    # Triton merges a reshape that drops unit dims into the access.
    if math.prod(op.shape(data)) == math.prod(descriptor.block):
        return _result_is(op, op.shape(data), descriptor.element, data)
    return _result_is(op, list(descriptor.block), descriptor.element, data)


def row_access(op: Parts) -> str | None:
    descriptor = descriptor_type(op.type("desc"))
    assert descriptor is not None
    if len(descriptor.block) < 2 or descriptor.block[0] != 1:
        return f"the block must have rank 2 or more and one row, unlike {op.type('desc')}"
    if not op.shape("rows") or str(element_of(op.type("rows"))) != "i32":
        return f"'rows' must be a tensor of i32 of rank 1 or more, not {op.type('rows')}"
    shape = [*op.shape("rows"), *descriptor.block[1:]]
    return _result_is(op, shape, descriptor.element, "src" if "src" in op.types else "result")


def pointer_access(op: Parts) -> str | None:
    shape = [extent or 0 for extent in shape_of(op.type("ptr")) or ()]
    target = pointee(element_of(op.type("ptr")))
    assert target is not None
    if op.types.get("other") and not op.types["mask"]:
        return "'other' needs a mask"
    for group, types in op.types.items():
        element = ir.IntegerType.get_signless(1, target.context) if group == "mask" else target
        if group != "ptr" and types and (fault := _result_is(op, shape, element, group)):
            return fault
    return None


def splat(op: Parts) -> str | None:
    return _result_is(op, op.shape("result"), op.type("src"))


def unsplat(op: Parts) -> str | None:
    if math.prod(op.shape("src")) != 1:
        return f"'src' must have one element, unlike {op.type('src')}"
    return _result_is(op, [], op.type("src").element_type)


def expand_dims(op: Parts) -> str | None:
    shape, axis = op.shape("src"), op.value("axis")
    expanded = [*shape[:axis], 1, *shape[axis:]]
    return _axis_fault(op, len(shape) + 1) or _result_is(op, expanded, op.type("src").element_type)


def broadcast(op: Parts) -> str | None:
    source, result = op.shape("src"), op.shape("result")
    if len(source) != len(result) or any(a not in (1, b) for a, b in zip(source, result, strict=True)):
        return f"only unit dims may grow, so {op.type('src')} cannot become {op.type('result')}"
    return _result_is(op, result, op.type("src").element_type)


def reshape(op: Parts) -> str | None:
    if math.prod(op.shape("src")) != math.prod(op.shape("result")):
        return f"{op.type('src')} and {op.type('result')} differ in their number of elements"
    return _result_is(op, op.shape("result"), op.type("src").element_type)


def transpose(op: Parts) -> str | None:
    shape, order = op.shape("src"), list(op.attributes["order"])
    if sorted(order) != list(range(len(shape))):
        return f"order {order} is no permutation of {len(shape)} dims"
    return _result_is(op, [shape[dim] for dim in order], op.type("src").element_type)


def join(op: Parts) -> str | None:
    return _result_is(op, [*(shape_of(op.type("lhs")) or ()), 2], element_of(op.type("lhs")))  # type: ignore[list-item]


def split(op: Parts) -> str | None:
    if op.shape("src")[-1:] != [2]:
        return f"the last dim of {op.type('src')} must be 2"
    return _result_is(op, op.shape("src")[:-1], op.type("src").element_type, "left")


def concatenate(op: Parts) -> str | None:
    shape = op.shape("lhs") or [0]
    return _result_is(op, [2 * shape[0], *shape[1:]], op.type("lhs").element_type)


def dot(op: Parts) -> str | None:
    a, b = op.shape("a"), op.shape("b")
    if len(a) not in (2, 3) or len(a) != len(b) or a[:-2] != b[:-2] or a[-1] != b[-2]:
        return f"{op.type('a')} and {op.type('b')} cannot be multiplied as matrices"
    elements = [op.type(group).element_type for group in ("a", "b", "result")]
    if not any(all(isinstance(type, kind) for type in elements) for kind in (ir.FloatType, ir.IntegerType)):
        return f"{listed(elements)} must be all floats or all integers"
    return _result_is(op, [*a[:-1], b[-1]], elements[2])


def combine(op: Parts) -> str | None:
    sources, name = op.types["srcs"], op.definition.name
    if not sources or len({tuple(type.shape) for type in sources}) != 1:
        return f"it needs one or more tensors of one shape, not {listed(sources)}"
    shape, elements = op.shape("srcs"), [type.element_type for type in sources]
    if fault := _axis_fault(op, len(shape)):
        return fault
    if name == "tt.reduce":
        del shape[op.value("axis")]
    wanted = [
        ir.RankedTensorType.get(shape, type, loc=op.op.location) if shape else type for type in elements
    ]
    if op.types["results"] != wanted:
        return f"its results must be {listed(wanted)}, not {listed(op.types['results'])}"
    return op.body_fault(elements * 2, f"{name}.return", elements)


def map_elementwise(op: Parts) -> str | None:
    arguments, yields = (
        [type.element_type for type in op.types[group] for _ in range(min(op.value("pack"), 1024))]
        for group in ("srcs", "results")
    )
    several_blocks = len(op.op.regions[0].blocks) > 1
    return same_shape(op) or (
        None if several_blocks else op.body_fault(arguments, "tt.map_elementwise.return", yields)
    )


def make_range(op: Parts) -> str | None:
    start, end = op.value("start"), op.value("end")
    if not -(2**31) <= start < end < 2**31:
        return f"start ({start}) must be less than end ({end}), and both must fit i32"
    return _result_is(op, [end - start], ir.IntegerType.get_signless(32, op.op.context))


def gather(op: Parts) -> str | None:
    source, indices = op.shape("src"), op.shape("indices")
    if fault := _axis_fault(op, len(source)):
        return fault
    axis = op.value("axis")
    others_agree = source[:axis] + source[axis + 1 :] == indices[:axis] + indices[axis + 1 :]
    if (
        len(source) != len(indices)
        or not others_agree
        or not isinstance(op.type("indices").element_type, ir.IntegerType)
    ):
        return f"{op.type('indices')} must hold integers, and match {op.type('src')} on all dims but {axis}"
    return _result_is(op, indices, op.type("src").element_type)


def bitcast(op: Parts) -> str | None:
    widths = {getattr(element_of(op.type(group)), "width", "pointer") for group in ("src", "result")}
    return same_shape(op) if len(widths) == 1 else f"{op.type('src')} and {op.type('result')} differ in width"
