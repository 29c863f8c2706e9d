"""The `tt` dialect: Triton's own ops."""

from __future__ import annotations

import re

from ..syntax import kinds
from ..syntax.definition import OpDef
from ..syntax.directives import Flag, Function
from ..syntax.kinds import BOOL, DICTIONARY, FLAG, I32_ARRAY, INT, TEXT, array_of, enum
from . import tt_rules as rules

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
        "tt.func",
        "",
        "<<function>>",
        {
            "sym_name": TEXT,
            "function_type": kinds.FUNCTION_TYPE,
            "sym_visibility?": _VISIBILITY,
            "arg_attrs?": array_of(DICTIONARY),
            "res_attrs?": array_of(DICTIONARY),
        },
        rules.function,
        custom={"function": Function()},
        region=True,
    ),
    OpDef("tt.return", "values*", _YIELD, check=rules.returned, parents=("tt.func",)),
    OpDef(
        "tt.call",
        "arguments* -> results*",
        " @callee($arguments){attrs} : {signature}",
        {"callee": kinds.REFERENCE},
        rules.call,
        contextual=True,
    ),
    *(
        OpDef(f"tt.{name}", "-> result:i32", "(? @axis?){attrs} : &result", {"axis": enum("x y z")})
        for name in ("get_program_id", "get_num_programs")
    ),
    OpDef(
        "tt.make_tensor_descriptor",
        "base:pointer shape*:i32 strides*:i64 -> result:descriptor",
        " $base, [$shape], [$strides]{attrs} : &base<!tt.ptr>, &result<!tt.tensordesc>",
        {"padding?": enum("zero nan", 1)},
        rules.make_descriptor,
    ),
    OpDef(
        "tt.descriptor_load",
        "desc:descriptor indices*:i32 -> result:tensor",
        " $desc[$indices]" + _HINT_FORMAT + "{attrs} : &desc -> &result",
        _HINTS,
        rules.block_access,
    ),
    OpDef(
        "tt.descriptor_store",
        "desc:descriptor src:tensor indices*:i32",
        " $desc[$indices], $src{attrs} : &desc, &src",
        check=rules.block_access,
    ),
    OpDef(
        "tt.descriptor_reduce",
        "desc:descriptor src:tensor indices*:i32",
        " @kind, $desc[$indices], $src{attrs} : &desc, &src",
        {"kind": enum("add min max inc dec and or xor", 1)},
        rules.block_access,
    ),
    OpDef(
        "tt.descriptor_gather",
        "desc:descriptor rows:tensor column:i32 -> result:tensor",
        " $desc[$rows, $column]{attrs} : {signature}",
        check=rules.row_access,
    ),
    OpDef(
        "tt.descriptor_scatter",
        "desc:descriptor rows:tensor column:i32 src:tensor",
        " $desc[$rows, $column], $src{attrs} : {types}",
        check=rules.row_access,
    ),
    OpDef(
        "tt.addptr",
        "ptr:=result offset:integers -> result:pointers",
        " $ptr, $offset{attrs} : &result, &offset",
        check=rules.same_shape,
    ),
    OpDef(
        "tt.load",
        "ptr:pointers mask? other? -> result",
        " $ptr(?, $mask?)(?, $other?)" + _HINT_FORMAT + "{attrs} : &ptr",
        _HINTS,
        rules.pointer_access,
        segmented=True,
        infer=_access_types,
    ),
    OpDef(
        "tt.store",
        "ptr:pointers value mask?",
        " $ptr, $value(?, $mask?)" + _HINT_FORMAT + "{attrs} : &ptr",
        _HINTS,
        rules.pointer_access,
        infer=_access_types,
    ),
    OpDef(
        "tt.atomic_rmw",
        "ptr:pointers value mask? -> result",
        " @atomic_rmw_op, @sem, @scope, $ptr, $value(?, $mask?){attrs} : {signature}",
        {"atomic_rmw_op": enum("and or xor add fadd max min umax umin exch", 1), **_ORDERING},
        rules.pointer_access,
    ),
    OpDef(
        "tt.atomic_cas",
        "ptr:pointers expected value -> result",
        " @sem, @scope, $ptr, $expected, $value{attrs} : {signature}",
        _ORDERING,
        rules.pointer_access,
    ),
    OpDef("tt.splat", "src -> result:tensor", _UNARY, check=rules.splat),
    OpDef(
        "tt.unsplat",
        "src:tensor -> result",
        " $src{attrs} : &src",
        check=rules.unsplat,
        infer=lambda types, _: types.update(
            result=[re.sub(r"^tensor<(?:\d+x)*(.*)>$", r"\1", types["src"][0])]
        ),
    ),
    OpDef("tt.expand_dims", "src:tensor -> result:tensor", _UNARY, {"axis": INT}, rules.expand_dims),
    OpDef("tt.broadcast", "src:tensor -> result:tensor", _UNARY, check=rules.broadcast),
    OpDef(
        "tt.reshape",
        "src:tensor -> result:tensor",
        " $src<<reorder>><<efficient>>{attrs} : &src -> &result",
        {"allow_reorder?": FLAG, "efficient_layout?": FLAG},
        rules.reshape,
        custom={"reorder": Flag("allow_reorder"), "efficient": Flag("efficient_layout")},
    ),
    OpDef("tt.trans", "src:tensor -> result:tensor", _UNARY, {"order": I32_ARRAY}, rules.transpose),
    OpDef("tt.join", "lhs rhs:=lhs -> result:tensor", _BINARY, check=rules.join),
    OpDef("tt.split", "src:tensor -> left right:=left", " $src{attrs} : &src -> &left", check=rules.split),
    OpDef("tt.cat", "lhs:tensor rhs:=lhs -> result:tensor", _BINARY, check=rules.concatenate),
    OpDef(
        "tt.dot",
        "a:tensor b:tensor c:=result -> result:tensor",
        " $a, $b, $c(?, inputPrecision = @inputPrecision?){attrs} : &a * &b -> &result",
        {"inputPrecision?": enum("tf32 tf32x3 ieee bf16x3 bf16x6")},
        rules.dot,
    ),
    OpDef("tt.reduce", "srcs*:tensor -> results*", None, {"axis": INT}, rules.combine, region=True),
    OpDef("tt.reduce.return", "values*", _YIELD, parents=("tt.reduce",)),
    OpDef(
        "tt.scan",
        "srcs*:tensor -> results*",
        None,
        {"axis": INT, "reverse?": BOOL},
        rules.combine,
        region=True,
    ),
    OpDef("tt.scan.return", "values*", _YIELD, parents=("tt.scan",)),
    OpDef(
        "tt.map_elementwise",
        "srcs*:tensor -> results*:tensor",
        None,
        {"pack": INT},
        rules.map_elementwise,
        region=True,
    ),
    OpDef("tt.map_elementwise.return", "values*", _YIELD, parents=("tt.map_elementwise",)),
    OpDef(
        "tt.make_range", "-> result:tensor", "{attrs} : &result", {"start": INT, "end": INT}, rules.make_range
    ),
    OpDef(
        "tt.gather",
        "src:tensor indices:tensor -> result:tensor",
        " $src[$indices]{attrs} : {signature}",
        {"axis": INT},
        rules.gather,
    ),
    OpDef("tt.bitcast", "src -> result", _UNARY, check=rules.bitcast),
    OpDef("tt.int_to_ptr", "src:integers -> result:pointers", _UNARY, check=rules.same_shape),
    OpDef("tt.ptr_to_int", "src:pointers -> result:integers", _UNARY, check=rules.same_shape),
    OpDef(
        "tt.fp_to_fp",
        "src:floats -> result:floats",
        " $src{attrs}(?, rounding = @rounding?) : &src -> &result",
        {"rounding?": enum("rtz rtne")},
        rules.same_shape,
    ),
    OpDef(
        "tt.clampf",
        "x:=result min:=result max:=result -> result:floats",
        " $x, $min, $max, propagateNan = @propagateNan{attrs} : &result",
        {"propagateNan": enum("none", all=0xFFFF)},
    ),
    OpDef("tt.precise_sqrt", "x:floats -> result:=x", " $x{attrs} : &x"),
    OpDef("tt.precise_divf", "x:floats y:=x -> result:=x", " $x, $y{attrs} : &x"),
    OpDef("tt.mulhiui", "x:integers y:=x -> result:=x", " $x, $y{attrs} : &x"),
    OpDef(
        "tt.extern_elementwise",
        "srcs* -> result",
        " $srcs{attrs} : {signature}",
        {"symbol": TEXT},
        rules.same_shape,
    ),
    OpDef(
        "tt.elementwise_inline_asm",
        "srcs* -> results*",
        " @asm_string{attrs}(? $srcs : &srcs?) -> &results",
        {"asm_string": TEXT},
    ),
    OpDef(
        "tt.histogram",
        "src:tensor mask? -> result:tensor",
        " $src(?, $mask?){attrs} : &src -> &result",
        infer=lambda types, counts: types.update(
            mask=[re.sub(r"i\d+>$", "i1>", types["src"][0])] * len(counts.get("mask", ()))
        ),
    ),
    OpDef("tt.print", "values*", " @prefix{attrs}(? : $values : &values?)", {"prefix": TEXT}),
    OpDef("tt.assert", "condition:integers", " $condition, @message{attrs} : &condition", {"message": TEXT}),
]
