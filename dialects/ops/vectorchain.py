"""The DFIR dialect `vectorchain`: what the vector unit computes.

Lane counts are the machine's business, as in IBM's verifiers: the simulator compares them.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

from ..syntax.definition import OpDef
from ..syntax.kinds import BOOL, INT, MAP, SET, Kind, array_of, keyword
from ..types import element_of
from .parts import Parts

_OPERATOR = keyword(
    "#vectorchain<binary_operator {}>", "add sub mul min max abs_min abs_max mul_div2 and0 or0 xnor and_not"
)
_COMPARISON = keyword(
    "#vectorchain<element_wise_compare_operator {}>",
    "compare_eq compare_neq compare_lt compare_le compare_gt compare_ge",
)
_MASK = "(?[$mask : &mask]?)"


def _lanes(op: Parts, group: str) -> int:
    return math.prod(op.shape(group))


def _masked(name: str, operands: str, attributes: Mapping[str, Kind] | None = None) -> OpDef:
    names = operands.split()
    signature = " ".join(f"{operand}:vector" for operand in names) + " mask?:vector -> result:vector"
    written = ", ".join(f"${operand}" for operand in names)
    types = ", ".join(f"&{group}" for group in (*names, "result"))
    return OpDef(f"vectorchain.{name}", signature, f" {written}{_MASK}{{attrs}} : {types}", attributes or {})


def _cast(op: Parts) -> str | None:
    return None if _lanes(op, "input") == _lanes(op, "result") else "a cast keeps the number of lanes"


def _bitstream(op: Parts) -> str | None:
    patterns, type = [entry.value for entry in op.attributes["value"]], op.type("result")
    if len(patterns) != _lanes(op, "result"):
        return f"it has {len(patterns)} values for {type}"
    width = getattr(element_of(type), "width", 64)
    symbolic = op.attributes["is_symbol"] is not None and op.value("is_symbol")
    if not symbolic and width < 64 and not all(0 <= pattern < 1 << width for pattern in patterns):
        return f"each value must be an unsigned pattern of {width} bits"
    return None


def _shuffle(op: Parts) -> str | None:
    indices = [entry.value for entry in op.attributes["indices"]]
    if len(indices) * op.value("repetition") != _lanes(op, "result"):
        return f"{len(indices)} indices, {op.value('repetition')} times over, do not make {op.type('result')}"
    if element_of(op.type("input")) != element_of(op.type("result")):
        return f"{op.type('input')} and {op.type('result')} differ in element type"
    low, high = -len(op.types["variable"]) - len(op.types["pad"]), _lanes(op, "input")
    return None if low <= min(indices) and max(indices) < high else f"each index must be in [{low}, {high})"


OPS = [
    _masked("binary", "a b", {"binary_op": _OPERATOR, "op_specific_map": MAP}),
    _masked("multiply", "a b", {"reduction_map": MAP}),
    _masked("multiply_and_accumulate", "a b c", {"reduction_map": MAP}),
    _masked("element_wise_compare", "a b", {"compare_op": _COMPARISON}),
    _masked("pack", "a b", {"indices": array_of(INT), "repetition": INT, "sign_extend?": BOOL}),
    *(_masked(name, "input") for name in ("neg", "floor", "fast_exp")),
    *(_masked(f"{name}_estimate", "input") for name in ("exp", "rec", "ln", "rsqrt", "sigmoid", "tanh")),
    OpDef(
        "vectorchain.cast",
        "input:vector mask?:vector -> result:vector",
        " $input" + _MASK + "{attrs} : &input, &result",
        check=_cast,
    ),
    OpDef(
        "vectorchain.element_wise_selection",
        "condition:vector a:vector b:vector mask?:vector -> result:vector",
        " $condition ? $a : $b" + _MASK + "{attrs} : &condition, &a, &b, &result",
    ),
    OpDef(
        "vectorchain.constant_bitstream",
        "-> result:vector",
        "{attrs} : &result",
        {"value": array_of(INT), "is_symbol?": BOOL},
        _bitstream,
    ),
    OpDef(
        "vectorchain.shuffle",
        "input:vector variable*:scalar pad*:scalar mask?:vector -> result:vector",
        " input($input)(?, variable($variable)?)(?, pad($pad)?)(?, mask($mask)?){attrs} : {types}",
        {"indices": array_of(INT), "repetition": INT},
        _shuffle,
        segmented=True,
    ),
    OpDef(
        "vectorchain.rotate",
        "input:vector position:index -> result:vector",
        " $input, $position{attrs} : {types}",
        {"right_shift?": BOOL},
    ),
    OpDef(
        "vectorchain.scan_with_gap",
        "input:vector -> result:vector",
        " $input{attrs} : {types}",
        {
            "reduction_op": _OPERATOR,
            "gap": INT,
            "eval_order": keyword("#vectorchain<eval_order {}>", "left_to_right right_to_left"),
        },
    ),
    OpDef(
        "vectorchain.select",
        "input:vector -> result:vector",
        " $input{attrs} : {types}",
        {"selection_map": MAP},
    ),
    OpDef("vectorchain.merge", "a:vector b:vector -> result:vector", " $a, $b{attrs} : {types}"),
    OpDef(
        "vectorchain.create_affine_mask",
        "parameter?:index -> result:vector",
        "(? $parameter?){attrs} : &result",
        {"mask_set": SET},
    ),
]
