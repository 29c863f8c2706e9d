"""The `spyreop` dialect: scalar intrinsics for the bodies of generics."""

from __future__ import annotations

from mlir import ir

from ..syntax.definition import OpDef, OpText, Unprintable
from ..syntax.formats import Aliases, Element
from ..syntax.kinds import F32, FLOAT, INT, keyword
from ..syntax.reader import Reader
from .parts import Parts

_PREDICATE = keyword(
    "#spyreop.predicate<{}>", "equal notequal greaterthan greaterequal lesserthan lesserequal"
)


class _Constant(Element):
    """`1.5 : f16`, which gives both the value and the result's type."""

    def read(self, reader: Reader, op: OpText) -> None:
        number = FLOAT.read(reader)
        reader.expect(":")
        op.types["result"] = [reader.type()]
        op.attributes["value"] = f"{number} : {op.types['result'][0]}"

    def write(self, op: OpText, aliases: Aliases) -> str:
        text = op.attributes.pop("value")
        if not text.endswith(f" : {op.types.pop('result')[0]}"):
            raise Unprintable
        return text


class _AddressTerms(Element):
    """`base %b stride %s`. At first both were numbers, which are kept as attributes."""

    def read(self, reader: Reader, op: OpText) -> None:
        for name in ("base", "stride"):
            reader.expect(name)
            if reader.at("%"):
                op.operands[name] = [reader.operand()]
            else:
                op.attributes[name] = INT.read(reader) + " : i32"

    def write(self, op: OpText, aliases: Aliases) -> str:
        terms = [
            op.operands[name] or [str(INT.write(op.attributes.pop(name)))] for name in ("base", "stride")
        ]
        return f"base {terms[0][0]} stride {terms[1][0]}"


def _floats(op: Parts) -> str | None:
    type = op.type("x")
    if isinstance(type, ir.FloatType) or str(type) == "!spyreop.df16":
        return None
    return f"it works on one float, not on {type}"


def _address(op: Parts) -> str | None:
    if all(op.types[name] or op.attributes[name] is not None for name in ("base", "stride")):
        return None
    return "it needs a base and a stride"


def _softplus(op: Parts) -> str | None:
    return _floats(op) if op.value("beta") else "beta must not be zero"


def _constant(op: Parts) -> str | None:
    type = op.attributes["value"].type
    return None if type == op.type("result") else f"its value is {type}, but its result {op.type('result')}"


OPS = [
    *(
        OpDef(f"spyreop.{name}", "x -> result:=x", " $x{attrs} : &x", check=_floats)
        for name in ("exp", "sqrt", "rsqrt", "reciprocal", "sigmoid", "silu", "gelu", "identity")
    ),
    OpDef("spyreop.realdiv", "x y:=x -> result:=x", " $x, $y{attrs} : &x", check=_floats),
    OpDef(
        "spyreop.softplus",
        "x -> result:=x",
        " $x beta @beta threshold @threshold{attrs} : &x",
        {"beta": F32, "threshold": F32},
        _softplus,
    ),
    *(
        OpDef(f"spyreop.{name}{type}to{type}", f"x:{type} y:{type} -> result:{type}", " $x, $y{attrs}")
        for name, type in (("add", "i32"), ("add", "i64"), ("mul", "i32"))
    ),
    OpDef(
        "spyreop.idx32toaddr",
        "x:i32 base?:i32 stride?:i32 -> result:i32",
        " $x <<terms>>{attrs}",
        {"base?": INT, "stride?": INT},
        _address,
        custom={"terms": _AddressTerms()},
    ),
    OpDef("spyreop.exx2", "x -> mean:=x squares:=x", " $x{attrs} : &x", check=_floats),
    *(
        OpDef(f"spyreop.{name}", "x -> result", " $x{attrs} : &x -> &result")
        for name in ("exx2_fused", "exx2_zeromean_fused", "layernormscale_fused")
    ),
    OpDef(
        "spyreop.layernormscale",
        "x squares?:=x -> result:=x",
        " $x(? squares $squares?){attrs} : &x",
        check=_floats,
    ),
    OpDef(
        "spyreop.layernormnorm",
        "x squares:=x scale:=x weight:=x bias:=x -> result:=x",
        " $x squares $squares scale $scale weight $weight bias $bias{attrs} : &x",
        check=_floats,
    ),
    OpDef(
        "spyreop.compare",
        "x y:=x -> result:=x",
        " <@predicate> $x, $y{attrs} : &x",
        {"predicate": _PREDICATE},
        _floats,
    ),
    OpDef("spyreop.select", "x a:=x b:=x -> result:=x", " $x, $a, $b{attrs} : &x", check=_floats),
    OpDef(
        "spyreop.constant",
        "-> result",
        " <<value>>",
        {"value": FLOAT},
        _constant,
        custom={"value": _Constant()},
    ),
    OpDef(
        "spyreop.slice_reduction",
        "x -> result:=x",
        " $x{attrs} : &x -> &result",
        {
            "reduction_kind": keyword("#spyreop.reduction_kind<{}>", "add sub mul max min abs_max"),
            "reduction_scope": keyword("#spyreop.reduction_scope<{}>", "in_slice across_slice"),
        },
    ),
]
