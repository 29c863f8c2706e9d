"""The `tt` dialect: Triton's own ops."""

from __future__ import annotations

import math
import re
from typing import Any

from mlir import ir

from ..syntax import kinds
from ..syntax.definition import OpDef
from ..syntax.directives import Flag, Function
from ..syntax.kinds import BOOL, DICTIONARY, FLAG, I32_ARRAY, INT, TEXT, array_of, enum
from ..types import descriptor_type, element_of, pointee, shape_of
from .parts import Parts, listed

_HINTS = {
    "cache?": enum("none ca cg wb cs wt cv", 1),
    "evict?": enum("evict_normal evict_first evict_last", 1),
}
# The two may come in either order.
_HINT_FORMAT = "(? cacheModifier = @cache?)(? evictionPolicy = @evict?)(? cacheModifier = @cache?)"
_ORDERING = {"sem": enum("relaxed acquire release acq_rel", 1), "scope": enum("gpu cta sys", 1)}
_VISIBILITY = kinds.Kind(
    "public, private or nested", lambda found: str(found) in ('"public"', '"private"', '"nested"')
)
_UNARY = " $src{attrs} : &src -> &result"
_BINARY = " $lhs, $rhs{attrs} : &lhs -> &result"
_YIELD = "{attrs}(? $values : &values?)"


def _result_is(op: Parts, shape: list[int], element: ir.Type, group: str = "result") -> str | None:
    found = op.type(group)
    if list(shape_of(found) or ()) == shape and element_of(found) == element:
        return None
    wanted = "x".join([*map(str, shape), str(element)])
    return f"'{group}' must be {f'tensor<{wanted}>' if shape else wanted}, not {found}"


def _same_shape(op: Parts) -> str | None:
    types = [type for group in op.types.values() for type in group]
    return None if len(set(map(shape_of, types))) <= 1 else f"the shapes of {listed(types)} differ"


def _axis_fault(op: Parts, rank: int) -> str | None:
    return None if 0 <= op.value("axis") < rank else f"axis must be in [0, {rank}), not {op.value('axis')}"


def _function(op: Parts) -> str | None:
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


def _return(op: Parts) -> str | None:
    signature = _signature_of(op.op.parent)
    if signature is None or list(signature.results) == op.types["values"]:
        return None
    return f"it returns {listed(op.types['values'])} from a function that gives {listed(signature.results)}"


def _call(op: Parts) -> str | None:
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


def _make_descriptor(op: Parts) -> str | None:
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


def _block_access(op: Parts) -> str | None:
    descriptor = descriptor_type(op.type("desc"))
    assert descriptor is not None
    data = "src" if "src" in op.types else "result"
    if len(op.types["indices"]) != len(descriptor.block):
        return f"it has {len(op.types['indices'])} offsets for a block of rank {len(descriptor.block)}"
    # Triton merges a reshape that drops unit dims into the access.
    if math.prod(op.shape(data)) == math.prod(descriptor.block):
        return _result_is(op, op.shape(data), descriptor.element, data)
    return _result_is(op, list(descriptor.block), descriptor.element, data)


def _row_access(op: Parts) -> str | None:
    descriptor = descriptor_type(op.type("desc"))
    assert descriptor is not None
    if len(descriptor.block) < 2 or descriptor.block[0] != 1:
        return f"the block must have rank 2 or more and one row, unlike {op.type('desc')}"
    if not op.shape("rows") or str(element_of(op.type("rows"))) != "i32":
        return f"'rows' must be a tensor of i32 of rank 1 or more, not {op.type('rows')}"
    shape = [*op.shape("rows"), *descriptor.block[1:]]
    return _result_is(op, shape, descriptor.element, "src" if "src" in op.types else "result")


def _pointer_access(op: Parts) -> str | None:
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


def _splat(op: Parts) -> str | None:
    return _result_is(op, op.shape("result"), op.type("src"))


def _unsplat(op: Parts) -> str | None:
    if math.prod(op.shape("src")) != 1:
        return f"'src' must have one element, unlike {op.type('src')}"
    return _result_is(op, [], op.type("src").element_type)


def _expand_dims(op: Parts) -> str | None:
    shape, axis = op.shape("src"), op.value("axis")
    expanded = [*shape[:axis], 1, *shape[axis:]]
    return _axis_fault(op, len(shape) + 1) or _result_is(op, expanded, op.type("src").element_type)


def _broadcast(op: Parts) -> str | None:
    source, result = op.shape("src"), op.shape("result")
    if len(source) != len(result) or any(a not in (1, b) for a, b in zip(source, result, strict=True)):
        return f"only unit dims may grow, so {op.type('src')} cannot become {op.type('result')}"
    return _result_is(op, result, op.type("src").element_type)


def _reshape(op: Parts) -> str | None:
    if math.prod(op.shape("src")) != math.prod(op.shape("result")):
        return f"{op.type('src')} and {op.type('result')} differ in their number of elements"
    return _result_is(op, op.shape("result"), op.type("src").element_type)


def _transpose(op: Parts) -> str | None:
    shape, order = op.shape("src"), list(op.attributes["order"])
    if sorted(order) != list(range(len(shape))):
        return f"order {order} is no permutation of {len(shape)} dims"
    return _result_is(op, [shape[dim] for dim in order], op.type("src").element_type)


def _join(op: Parts) -> str | None:
    return _result_is(op, [*(shape_of(op.type("lhs")) or ()), 2], element_of(op.type("lhs")))  # type: ignore[list-item]


def _split(op: Parts) -> str | None:
    if op.shape("src")[-1:] != [2]:
        return f"the last dim of {op.type('src')} must be 2"
    return _result_is(op, op.shape("src")[:-1], op.type("src").element_type, "left")


def _concatenate(op: Parts) -> str | None:
    shape = op.shape("lhs") or [0]
    return _result_is(op, [2 * shape[0], *shape[1:]], op.type("lhs").element_type)


def _dot(op: Parts) -> str | None:
    a, b = op.shape("a"), op.shape("b")
    if len(a) not in (2, 3) or len(a) != len(b) or a[:-2] != b[:-2] or a[-1] != b[-2]:
        return f"{op.type('a')} and {op.type('b')} cannot be multiplied as matrices"
    elements = [op.type(group).element_type for group in ("a", "b", "result")]
    if not any(all(isinstance(type, kind) for type in elements) for kind in (ir.FloatType, ir.IntegerType)):
        return f"{listed(elements)} must be all floats or all integers"
    return _result_is(op, [*a[:-1], b[-1]], elements[2])


def _combine(op: Parts) -> str | None:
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


def _map_elementwise(op: Parts) -> str | None:
    arguments, yields = (
        [type.element_type for type in op.types[group] for _ in range(min(op.value("pack"), 1024))]
        for group in ("srcs", "results")
    )
    several_blocks = len(op.op.regions[0].blocks) > 1
    return _same_shape(op) or (
        None if several_blocks else op.body_fault(arguments, "tt.map_elementwise.return", yields)
    )


def _range(op: Parts) -> str | None:
    start, end = op.value("start"), op.value("end")
    if not -(2**31) <= start < end < 2**31:
        return f"start ({start}) must be less than end ({end}), and both must fit i32"
    return _result_is(op, [end - start], ir.IntegerType.get_signless(32, op.op.context))


def _gather(op: Parts) -> str | None:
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


def _bitcast(op: Parts) -> str | None:
    widths = {getattr(element_of(op.type(group)), "width", "pointer") for group in ("src", "result")}
    return (
        _same_shape(op) if len(widths) == 1 else f"{op.type('src')} and {op.type('result')} differ in width"
    )


def _access_types(types: dict[str, list[str]], operands: dict[str, list[str]]) -> None:
    """A load or store writes only its pointer's type, or before 2024 only its data's."""
    shape, element = re.fullmatch(r"(tensor<(?:\d+x)*)?(.*?)(?(1)>)", types["ptr"][0]).groups("")  # type: ignore[union-attr]
    closer = ">" if shape else ""
    if pointer := re.fullmatch(r"!tt\.ptr<(.*?)(?:, -?\d+)?>", element):
        element = pointer[1]
    else:
        types["ptr"] = [f"{shape}!tt.ptr<{element}>{closer}"]
    data = shape + element + closer
    types["mask"] = [f"{shape}i1{closer}"] * len(operands.get("mask", ()))
    if "value" in operands:
        types["value"] = [data]
    else:
        types.update(other=[data] * len(operands.get("other", ())), result=[data])


OPS = [
    OpDef(
        "tt.func", "", "<<function>>",
        {"sym_name": TEXT, "function_type": kinds.FUNCTION_TYPE, "sym_visibility?": _VISIBILITY,
         "arg_attrs?": array_of(DICTIONARY), "res_attrs?": array_of(DICTIONARY)},
        _function, custom={"function": Function()}, region=True,
    ),
    OpDef("tt.return", "values*", _YIELD, check=_return, parents=("tt.func",)),
    OpDef("tt.call", "arguments* -> results*", " @callee($arguments){attrs} : {signature}",
          {"callee": kinds.REFERENCE}, _call, contextual=True),
    *(OpDef(f"tt.{name}", "-> result:i32", "(? @axis?){attrs} : &result", {"axis": enum("x y z")})
      for name in ("get_program_id", "get_num_programs")),
    OpDef(
        "tt.make_tensor_descriptor", "base:pointer shape*:i32 strides*:i64 -> result:descriptor",
        " $base, [$shape], [$strides]{attrs} : &base<!tt.ptr>, &result<!tt.tensordesc>",
        {"padding?": enum("zero nan", 1)}, _make_descriptor,
    ),
    OpDef("tt.descriptor_load", "desc:descriptor indices*:i32 -> result:tensor",
          " $desc[$indices]" + _HINT_FORMAT + "{attrs} : &desc -> &result", _HINTS, _block_access),
    OpDef("tt.descriptor_store", "desc:descriptor src:tensor indices*:i32",
          " $desc[$indices], $src{attrs} : &desc, &src", check=_block_access),
    OpDef("tt.descriptor_reduce", "desc:descriptor src:tensor indices*:i32",
          " @kind, $desc[$indices], $src{attrs} : &desc, &src",
          {"kind": enum("add min max inc dec and or xor", 1)}, _block_access),
    OpDef("tt.descriptor_gather", "desc:descriptor rows:tensor column:i32 -> result:tensor",
          " $desc[$rows, $column]{attrs} : {signature}", check=_row_access),
    OpDef("tt.descriptor_scatter", "desc:descriptor rows:tensor column:i32 src:tensor",
          " $desc[$rows, $column], $src{attrs} : {types}", check=_row_access),
    OpDef("tt.addptr", "ptr:=result offset:integers -> result:pointers",
          " $ptr, $offset{attrs} : &result, &offset", check=_same_shape),
    OpDef("tt.load", "ptr:pointers mask? other? -> result",
          " $ptr(?, $mask?)(?, $other?)" + _HINT_FORMAT + "{attrs} : &ptr",
          _HINTS, _pointer_access, segmented=True, infer=_access_types),
    OpDef("tt.store", "ptr:pointers value mask?", " $ptr, $value(?, $mask?)" + _HINT_FORMAT + "{attrs} : &ptr",
          _HINTS, _pointer_access, infer=_access_types),
    OpDef("tt.atomic_rmw", "ptr:pointers value mask? -> result",
          " @atomic_rmw_op, @sem, @scope, $ptr, $value(?, $mask?){attrs} : {signature}",
          {"atomic_rmw_op": enum("and or xor add fadd max min umax umin exch", 1), **_ORDERING}, _pointer_access),
    OpDef("tt.atomic_cas", "ptr:pointers expected value -> result",
          " @sem, @scope, $ptr, $expected, $value{attrs} : {signature}", _ORDERING, _pointer_access),
    OpDef("tt.splat", "src -> result:tensor", _UNARY, check=_splat),
    OpDef("tt.unsplat", "src:tensor -> result", " $src{attrs} : &src", check=_unsplat,
          infer=lambda types, _: types.update(result=[re.sub(r"^tensor<(?:\d+x)*(.*)>$", r"\1", types["src"][0])])),
    OpDef("tt.expand_dims", "src:tensor -> result:tensor", _UNARY, {"axis": INT}, _expand_dims),
    OpDef("tt.broadcast", "src:tensor -> result:tensor", _UNARY, check=_broadcast),
    OpDef("tt.reshape", "src:tensor -> result:tensor", " $src<<reorder>><<efficient>>{attrs} : &src -> &result",
          {"allow_reorder?": FLAG, "efficient_layout?": FLAG}, _reshape,
          custom={"reorder": Flag("allow_reorder"), "efficient": Flag("efficient_layout")}),
    OpDef("tt.trans", "src:tensor -> result:tensor", _UNARY, {"order": I32_ARRAY}, _transpose),
    OpDef("tt.join", "lhs rhs:=lhs -> result:tensor", _BINARY, check=_join),
    OpDef("tt.split", "src:tensor -> left right:=left", " $src{attrs} : &src -> &left", check=_split),
    OpDef("tt.cat", "lhs:tensor rhs:=lhs -> result:tensor", _BINARY, check=_concatenate),
    OpDef("tt.dot", "a:tensor b:tensor c:=result -> result:tensor",
          " $a, $b, $c(?, inputPrecision = @inputPrecision?){attrs} : &a * &b -> &result",
          {"inputPrecision?": enum("tf32 tf32x3 ieee bf16x3 bf16x6")}, _dot),
    OpDef("tt.reduce", "srcs*:tensor -> results*", None, {"axis": INT}, _combine, region=True),
    OpDef("tt.reduce.return", "values*", _YIELD, parents=("tt.reduce",)),
    OpDef("tt.scan", "srcs*:tensor -> results*", None, {"axis": INT, "reverse?": BOOL}, _combine, region=True),
    OpDef("tt.scan.return", "values*", _YIELD, parents=("tt.scan",)),
    OpDef("tt.map_elementwise", "srcs*:tensor -> results*:tensor", None, {"pack": INT}, _map_elementwise,
          region=True),
    OpDef("tt.map_elementwise.return", "values*", _YIELD, parents=("tt.map_elementwise",)),
    OpDef("tt.make_range", "-> result:tensor", "{attrs} : &result", {"start": INT, "end": INT}, _range),
    OpDef("tt.gather", "src:tensor indices:tensor -> result:tensor", " $src[$indices]{attrs} : {signature}",
          {"axis": INT}, _gather),
    OpDef("tt.bitcast", "src -> result", _UNARY, check=_bitcast),
    OpDef("tt.int_to_ptr", "src:integers -> result:pointers", _UNARY, check=_same_shape),
    OpDef("tt.ptr_to_int", "src:pointers -> result:integers", _UNARY, check=_same_shape),
    OpDef("tt.fp_to_fp", "src:floats -> result:floats", " $src{attrs}(?, rounding = @rounding?) : &src -> &result",
          {"rounding?": enum("rtz rtne")}, _same_shape),
    OpDef("tt.clampf", "x:=result min:=result max:=result -> result:floats",
          " $x, $min, $max, propagateNan = @propagateNan{attrs} : &result",
          {"propagateNan": enum("none", all=0xFFFF)}),
    OpDef("tt.precise_sqrt", "x:floats -> result:=x", " $x{attrs} : &x"),
    OpDef("tt.precise_divf", "x:floats y:=x -> result:=x", " $x, $y{attrs} : &x"),
    OpDef("tt.mulhiui", "x:integers y:=x -> result:=x", " $x, $y{attrs} : &x"),
    OpDef("tt.extern_elementwise", "srcs* -> result", " $srcs{attrs} : {signature}", {"symbol": TEXT}, _same_shape),
    OpDef("tt.elementwise_inline_asm", "srcs* -> results*", " @asm_string{attrs}(? $srcs : &srcs?) -> &results",
          {"asm_string": TEXT}),
    OpDef("tt.histogram", "src:tensor mask? -> result:tensor", " $src(?, $mask?){attrs} : &src -> &result",
          infer=lambda types, counts: types.update(
              mask=[re.sub(r"i\d+>$", "i1>", types["src"][0])] * len(counts.get("mask", ())))),
    OpDef("tt.print", "values*", " @prefix{attrs}(? : $values : &values?)", {"prefix": TEXT}),
    OpDef("tt.assert", "condition:integers", " $condition, @message{attrs} : &condition", {"message": TEXT}),
]  # fmt: skip
