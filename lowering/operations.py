"""The one table of lane-wise ops. The legality check and the emitter both read it."""

from enum import Enum
from typing import NamedTuple

# A template's cost beside a native op's. It steers the schedule; the simulator has the device's own.
OPAQUE_CYCLES = 4


class Form(Enum):
    """How the vector unit performs an op."""

    BINARY = "vectorchain.binary"
    MAC = "vectorchain.multiply_and_accumulate"
    COMPARE = "vectorchain.element_wise_compare"
    SELECT = "vectorchain.element_wise_selection"
    NEGATE = "vectorchain.neg"
    CAST = "vectorchain.cast"
    OPAQUE = "dataflow.opaque"
    REWRITTEN = "compares and selects"


class Rule(NamedTuple):
    dialect: str
    form: Form
    operator: str = ""  # of a binary op


def _all(dialect: str, form: Form, names: str) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), Rule(dialect, form))


_BINARY = {
    "add": "addf addi",
    "sub": "subf subi",
    "mul": "mulf muli",
    "max": "maximumf maxsi",
    "min": "minimumf minsi",
    "and0": "andi",
    "or0": "ori",
}

RULES: dict[str, Rule] = {
    **{name: Rule("arith", Form.BINARY, unit) for unit, names in _BINARY.items() for name in names.split()},
    "abs_max": Rule("", Form.BINARY, "abs_max"),
    "fma": Rule("math", Form.MAC),
    "negf": Rule("arith", Form.NEGATE),
    "select": Rule("arith", Form.SELECT),
    **_all("arith", Form.COMPARE, "cmpf cmpi"),
    **_all("arith", Form.CAST, "extf truncf extsi trunci"),
    **_all("arith", Form.REWRITTEN, "maxnumf minnumf index_cast index_castui"),
    **_all("math", Form.REWRITTEN, "isnan isinf isfinite isnormal clampf"),
    **_all(
        "arith",
        Form.OPAQUE,
        "divf remf divsi divui remsi remui ceildivsi ceildivui floordivsi maxui minui xori shli shrsi shrui "
        "extui sitofp uitofp fptosi fptoui bitcast",
    ),
    **_all(
        "math",
        Form.OPAQUE,
        "absf absi acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh ctlz ctpop cttz erf "
        "erfc exp exp2 expm1 floor fpowi ipowi log log10 log1p log2 powf round roundeven rsqrt sin sinh sqrt "
        "tan tanh trunc",
    ),
}

# By the names that a normal form uses.
SUPPORTED = {f"{rule.dialect}.{name}": name for name, rule in RULES.items() if rule.dialect}

# What the compare op can test. Integers compare as signed.
ORDERED = {"oeq": "eq", "one": "neq", "olt": "lt", "ole": "le", "ogt": "gt", "oge": "ge"}
SIGNED = {"eq": "eq", "ne": "neq", "slt": "lt", "sle": "le", "sgt": "gt", "sge": "ge"}

# In the order of MLIR's enums.
PREDICATES = {
    "cmpf": "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true",
    "cmpi": "eq ne slt sle sgt sge ult ule ugt uge",
}


def cycles_of(name: str) -> int:
    """About how long the op takes on one vector."""
    return OPAQUE_CYCLES if name in RULES and RULES[name].form in (Form.OPAQUE, Form.REWRITTEN) else 1
