"""The library functions that `tt.extern_elementwise` calls."""

from __future__ import annotations

import re

from mlir import ir

from .errors import StickwiseError


def math_op_for(call: ir.Operation) -> str:
    """The `math` op that has the same name and types as a call's libdevice function."""
    symbol = ir.StringAttr(call.attributes["symbol"]).value
    base = re.sub(r"^__nv_(fast_)?|^__ocml_|_f\d\d$", "", symbol)
    if {value.type for value in call.operands} == {call.result.type}:
        for stem in (base, base.removesuffix("f")):
            name = {"pow": "math.powf", "fabs": "math.absf", "rint": "math.roundeven"}.get(
                stem, f"math.{stem}"
            )
            if call.context.is_registered_operation(name):
                return name
    raise StickwiseError(f"tt.extern_elementwise: {symbol!r} has no counterpart in the math dialect", call)
