"""What each lane-wise op computes, as MLIR text for one value or for a vector of them.

No op traps or yields LLVM's poison, as spare lanes hold anything. Ops on 16-bit floats compute in a wider
type and round once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

BITS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "f16": 16, "bf16": 16, "f32": 32, "f64": 64}
FLOATS = frozenset({"f16", "bf16", "f32", "f64"})

INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
FLOAT_PREDICATES = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)


class Lanes(NamedTuple):
    """An SSA value and its element type. A bf16 is held as its bits."""

    name: str
    element: str


class Writer:
    """Appends ops on values of `count` lanes, where 1 means scalars."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.lines: list[str] = []
        self.declarations: list[str] = []

    def type(self, element: str) -> str:
        held = "i16" if element == "bf16" else element
        return held if self.count == 1 else f"vector<{self.count}x{held}>"

    def emit(self, text: str, element: str) -> Lanes:
        name = f"%t{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return Lanes(name, element)

    def op(self, name: str, *operands: Lanes) -> Lanes:
        element = operands[0].element
        return self.emit(f"{name} {', '.join(x.name for x in operands)} : {self.type(element)}", element)

    def like(self, model: Lanes, value: float) -> Lanes:
        literal = f"{value:.17e}" if model.element in FLOATS else str(int(value))
        literal = literal if self.count == 1 else f"dense<{literal}>"
        return self.emit(f"arith.constant {literal} : {self.type(model.element)}", model.element)

    def by(self, name: str, x: Lanes, constant: float) -> Lanes:
        return self.op(name, x, self.like(x, constant))

    def cast(self, name: str, x: Lanes, element: str) -> Lanes:
        before, after = self.type(x.element), self.type(element)
        if before == after:
            return Lanes(x.name, element)
        return self.emit(f"arith.{name} {x.name} : {before} to {after}", element)

    def bits(self, x: Lanes) -> Lanes:
        return self.cast("bitcast", x, f"i{BITS[x.element]}")

    def resize(self, x: Lanes, element: str, signed: bool = True) -> Lanes:
        extend = "extsi" if signed else "extui"
        return self.cast("trunci" if BITS[element] < BITS[x.element] else extend, x, element)

    def compare(self, predicate: str, a: Lanes, b: Lanes | float) -> Lanes:
        a = self.widen(a)
        b = self.widen(b) if isinstance(b, Lanes) else self.like(a, b)
        name = "cmpf" if a.element in FLOATS else "cmpi"
        return self.emit(f"arith.{name} {predicate}, {a.name}, {b.name} : {self.type(a.element)}", "i1")

    def select(self, condition: Lanes, a: Lanes, b: Lanes) -> Lanes:
        types = f"{self.type('i1')}, {self.type(a.element)}"
        return self.emit(f"llvm.select {condition.name}, {a.name}, {b.name} : {types}", a.element)

    def widen(self, x: Lanes, double: bool = False) -> Lanes:
        """A float as at least f32, or as f64; an integer as it is."""
        if x.element == "bf16":
            x = self.cast("bitcast", self.by("arith.shli", self.cast("extui", x, "i32"), 16), "f32")
        elif x.element == "f16":
            x = self.cast("extf", x, "f32")
        return self.cast("extf", x, "f64") if double else x

    def to_odd(self, rounded: Lanes, error: Lanes) -> Lanes:
        """Round `rounded + error` to odd, after which one more rounding to fewer bits is correct."""
        bits = self.bits(rounded)
        toward_zero = self.by(
            "arith.shrsi", self.op("arith.xori", bits, self.bits(error)), BITS[bits.element] - 1
        )
        odd = self.by("arith.ori", self.op("arith.addi", bits, toward_zero), 1)
        return self.cast("bitcast", self.select(self.compare("one", error, 0), odd, bits), rounded.element)

    def round(self, x: Lanes, element: str) -> Lanes:
        """Any float as a float of type `element`, rounded once to nearest even."""
        x = self.widen(x, double=element == "f64")
        if x.element == "f64" and BITS[element] == 16:
            single = self.cast("truncf", x, "f32")
            error = self.op("arith.subf", x, self.widen(single, double=True))
            # Only the error's sign and presence count, and these must survive being narrowed.
            sign = self.cast("truncf", self.op("math.copysign", self.like(x, 1), error), "f32")
            x = self.to_odd(single, self.select(self.compare("one", error, 0), sign, self.like(sign, 0)))
        if element != "bf16":
            return self.cast("truncf", x, element)
        bits = self.bits(x)
        bias = self.by("arith.addi", self.by("arith.andi", self.by("arith.shrui", bits, 16), 1), 0x7FFF)
        quiet = self.by("arith.ori", bits, 0x400000)
        rounded = self.select(self.compare("uno", x, x), quiet, self.op("arith.addi", bits, bias))
        return self.cast("trunci", self.by("arith.shrui", rounded, 16), "bf16")

    def call(self, function: str, *operands: Lanes) -> Lanes:
        """The C library's function, on scalars of a type wider than the first operand's."""
        wide = [self.widen(x, double=BITS[operands[0].element] >= 32) for x in operands]
        return self.round(self.call_as_is(function, *wide), operands[0].element)

    def call_as_is(self, function: str, *operands: Lanes) -> Lanes:
        element = operands[0].element
        symbol = f"@{function}{'f' if element == 'f32' else ''}"
        signature = f"({', '.join([element] * len(operands))}) -> {element}"
        self.declarations.append(f"llvm.func {symbol}{signature}")
        return self.emit(f"llvm.call {symbol}({', '.join(x.name for x in operands)}) : {signature}", element)


@dataclass(frozen=True)
class Rule:
    """`build` takes the writer and the operands, and for a conversion or a comparison its parameter."""

    build: Callable[..., Lanes]
    arity: int
    domain: str  # "float", "integer" or "any": the first operand's type.
    serial: bool = False  # The host has no vector instruction for it.
    converts_to: str | None = None  # The domain of a conversion's result.
    predicates: tuple[str, ...] = ()


def _plain(name: str) -> Callable[..., Lanes]:
    return lambda w, *operands: w.op(name, *operands)


def _widened(name: str) -> Callable[..., Lanes]:
    return lambda w, *operands: w.round(w.op(name, *map(w.widen, operands)), operands[0].element)


def _library(function: str) -> Callable[..., Lanes]:
    return lambda w, *operands: w.call(function, *operands)


def _on_bits(build: Callable[..., Lanes]) -> Callable[..., Lanes]:
    return lambda w, *operands: w.cast("bitcast", build(w, *map(w.bits, operands)), operands[0].element)


def _sign(x: Lanes) -> int:
    return -(1 << (BITS[x.element] - 1))


_absf = _on_bits(lambda w, x: w.by("arith.andi", x, ~_sign(x)))


def _magnitude(w: Writer, x: Lanes) -> Lanes:
    return _absf(w, x) if x.element in FLOATS else w.op("math.absi", x)


def _on_magnitudes(on_floats: str, on_integers: str) -> Callable[..., Lanes]:
    def build(w: Writer, a: Lanes, b: Lanes) -> Lanes:
        rule = RULES[on_floats if a.element in FLOATS else on_integers]
        return rule.build(w, _magnitude(w, a), _magnitude(w, b))

    return build


def _fma(w: Writer, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    element = a.element
    if element not in FLOATS:
        return w.op("arith.addi", w.op("arith.muli", a, b), c)
    if BITS[element] > 16:
        return w.op("math.fma", a, b, c)
    # The wide product is exact, and Knuth's two-sum gives the error of the sum. Only a tie needs that,
    # but ties are common enough for a branch to cost more than it saves.
    a, b, c = (w.widen(x, double=element == "bf16") for x in (a, b, c))
    product = w.op("arith.mulf", a, b)
    total = w.op("arith.addf", product, c)
    share = w.op("arith.subf", total, product)
    lost = w.op("arith.subf", product, w.op("arith.subf", total, share))
    return w.round(w.to_odd(total, w.op("arith.addf", lost, w.op("arith.subf", c, share))), element)


def _half_product(w: Writer, a: Lanes, b: Lanes) -> Lanes:
    if a.element in FLOATS:
        product = w.op("arith.mulf", w.widen(a, double=True), w.widen(b, double=True))
        return w.round(w.by("arith.mulf", product, 0.5), a.element)
    product = w.op("arith.muli", w.resize(a, "i64"), w.resize(b, "i64"))
    return w.resize(w.by("arith.shrsi", product, 1), a.element)


def _divide(name: str) -> Callable[..., Lanes]:
    """Division by 0 gives 0, and the most negative number divided by -1 wraps."""

    def build(w: Writer, a: Lanes, b: Lanes) -> Lanes:
        unsafe = by_zero = w.compare("eq", b, 0)
        if name.endswith("si"):
            wraps = w.op("arith.andi", w.compare("eq", a, _sign(a)), w.compare("eq", b, -1))
            unsafe = w.op("arith.ori", by_zero, wraps)
        b = w.select(unsafe, w.like(b, 1), b)
        result = w.op(f"arith.{name if name.startswith('rem') else name[-5:]}", a, b)
        if name.startswith(("ceil", "floor")):
            adjust = w.compare("ne", w.op("arith.muli", result, b), a)
            if name.endswith("si"):
                side = "sge" if name.startswith("ceil") else "slt"
                adjust = w.op("arith.andi", adjust, w.compare(side, w.op("arith.xori", a, b), 0))
            step = w.resize(adjust, a.element, signed=name.startswith("floor"))
            result = w.op("arith.addi", result, step)
        return w.select(by_zero, w.like(a, 0), result)

    return build


def _shift(name: str) -> Callable[..., Lanes]:
    """A shift by the width or more shifts everything out."""

    def build(w: Writer, a: Lanes, b: Lanes) -> Lanes:
        most = BITS[a.element] - 1
        result = w.op(f"arith.{name}", a, w.by("arith.minui", b, most))
        return result if name == "shrsi" else w.select(w.compare("ugt", b, most), w.like(a, 0), result)

    return build


def _ipowi(w: Writer, base: Lanes, exponent: Lanes) -> Lanes:
    result, square = w.like(base, 1), base
    for bit in range(BITS[base.element] - 1):
        wanted = w.compare("ne", w.by("arith.andi", exponent, 1 << bit), 0)
        result = w.select(wanted, w.op("arith.muli", result, square), result)
        square = w.op("arith.muli", square, square)
    fraction = w.op("arith.andi", w.compare("slt", exponent, 0), w.compare("ne", w.op("math.absi", base), 1))
    return w.select(fraction, w.like(base, 0), result)


def _fpowi(w: Writer, base: Lanes, exponent: Lanes) -> Lanes:
    power = w.call_as_is("pow", w.widen(base, double=True), w.cast("sitofp", exponent, "f64"))
    return w.round(power, base.element)


def _rsqrt(w: Writer, x: Lanes) -> Lanes:
    root = w.op("math.sqrt", w.widen(x, double=BITS[x.element] >= 32))
    return w.round(w.op("arith.divf", w.like(root, 1), root), x.element)


def _to_float(name: str) -> Callable[..., Lanes]:
    def build(w: Writer, x: Lanes, element: str) -> Lanes:
        exact = "f32" if BITS[x.element] <= 16 else "f64"
        return w.round(w.cast(name, x, exact if BITS[element] == 16 else element), element)

    return build


def _to_integer(name: str) -> Callable[..., Lanes]:
    """Truncates and saturates, and takes NaN to 0."""

    def build(w: Writer, x: Lanes, element: str) -> Lanes:
        x = w.widen(x)
        bits = BITS[element]
        low, high = (-(1 << (bits - 1)), 1 << (bits - 1)) if name == "fptosi" else (0, 1 << bits)
        under, over = w.compare("olt", x, low), w.compare("oge", x, high)
        inside = w.op("arith.andi", w.compare("oge", x, low), w.compare("olt", x, high))
        result = w.cast(name, w.select(inside, x, w.like(x, 0)), element)
        result = w.select(under, w.like(result, low), result)
        return w.select(over, w.like(result, high - 1 if name == "fptosi" else -1), result)

    return build


def _classify(predicate: str, smallest: bool = False) -> Callable[..., Lanes]:
    """Compares a float's magnitude, as bits, with infinity's."""

    def build(w: Writer, x: Lanes) -> Lanes:
        fraction = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}[x.element]
        magnitude = w.bits(_absf(w, x))
        result = w.compare(predicate, magnitude, -_sign(x) - (1 << fraction))
        return w.op("arith.andi", result, w.compare("sge", magnitude, 1 << fraction)) if smallest else result

    return build


def _select(w: Writer, condition: Lanes, a: Lanes, b: Lanes) -> Lanes:
    magnitude = w.bits(_absf(w, condition)) if condition.element in FLOATS else condition
    return w.select(w.compare("ne", magnitude, 0), a, b)


def _compare(w: Writer, a: Lanes, b: Lanes, predicate: str) -> Lanes:
    return w.compare(predicate, a, b)


def _clamp(w: Writer, x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return RULES["maximumf"].build(w, RULES["minimumf"].build(w, x, high), low)


def _copysign(w: Writer, a: Lanes, b: Lanes) -> Lanes:
    return w.op("arith.ori", w.by("arith.andi", a, ~_sign(a)), w.by("arith.andi", b, _sign(b)))


_LIBRARY = "exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_INTEGER = "addi subi muli minsi maxsi minui maxui"
_FLOAT = "addf subf mulf divf minimumf maximumf minnumf maxnumf"

DIVISIONS = ("divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi")

# The ops of `arith` and `math`, by their own names.
RULES: dict[str, Rule] = {
    **{name: Rule(_plain(f"arith.{name}"), 2, "integer") for name in _INTEGER.split()},
    **{name: Rule(_on_bits(_plain(f"arith.{name}")), 2, "any") for name in ("andi", "ori", "xori")},
    **{name: Rule(_divide(name), 2, "integer", serial=True) for name in DIVISIONS},
    **{name: Rule(_shift(name), 2, "integer") for name in ("shli", "shrsi", "shrui")},
    **{name: Rule(_plain(f"math.{name}"), 1, "integer") for name in ("absi", "ctlz", "cttz", "ctpop")},
    "ipowi": Rule(_ipowi, 2, "integer", serial=True),
    **{name: Rule(_widened(f"arith.{name}"), 2, "float") for name in _FLOAT.split()},
    **{
        name: Rule(_widened(f"math.{name}"), 1, "float")
        for name in ("sqrt", "floor", "ceil", "round", "roundeven", "trunc")
    },
    **{
        name: Rule(_library(name), 1, "float", serial=True)
        for name in (*_LIBRARY.split(), "cbrt", "erf", "erfc")
    },
    "atan2": Rule(_library("atan2"), 2, "float", serial=True),
    "powf": Rule(_library("pow"), 2, "float", serial=True),
    "remf": Rule(_library("fmod"), 2, "float", serial=True),
    "fpowi": Rule(_fpowi, 2, "float", serial=True),
    "rsqrt": Rule(_rsqrt, 1, "float"),
    "fma": Rule(_fma, 3, "any"),
    "clampf": Rule(_clamp, 3, "float"),
    "absf": Rule(_absf, 1, "float"),
    "negf": Rule(_on_bits(lambda w, x: w.by("arith.xori", x, _sign(x))), 1, "float"),
    "copysign": Rule(_on_bits(_copysign), 2, "float"),
    "isnan": Rule(_classify("sgt"), 1, "float"),
    "isinf": Rule(_classify("eq"), 1, "float"),
    "isfinite": Rule(_classify("slt"), 1, "float"),
    "isnormal": Rule(_classify("slt", smallest=True), 1, "float"),
    "cmpi": Rule(_compare, 2, "integer", predicates=INTEGER_PREDICATES),
    "cmpf": Rule(_compare, 2, "float", predicates=FLOAT_PREDICATES),
    "select": Rule(_select, 3, "any"),
    **{name: Rule(Writer.round, 1, "float", converts_to="float") for name in ("extf", "truncf")},
    **{name: Rule(Writer.resize, 1, "integer", converts_to="integer") for name in ("extsi", "trunci")},
    "extui": Rule(lambda w, x, to: w.resize(x, to, signed=False), 1, "integer", converts_to="integer"),
    **{name: Rule(_to_float(name), 1, "integer", converts_to="float") for name in ("sitofp", "uitofp")},
    **{name: Rule(_to_integer(name), 1, "float", converts_to="integer") for name in ("fptosi", "fptoui")},
    "bitcast": Rule(lambda w, x, to: w.cast("bitcast", x, to), 1, "any", converts_to="any"),
}

# The vector unit's own operators that are no single op of `arith`.
UNIT_RULES: dict[str, Rule] = {
    "abs_min": Rule(_on_magnitudes("minnumf", "minui"), 2, "any"),
    "abs_max": Rule(_on_magnitudes("maxnumf", "maxui"), 2, "any"),
    "mul_div2": Rule(_half_product, 2, "any"),
    "xnor": Rule(_on_bits(lambda w, a, b: w.by("arith.xori", w.op("arith.xori", a, b), -1)), 2, "any"),
    "and_not": Rule(_on_bits(lambda w, a, b: w.op("arith.andi", a, w.by("arith.xori", b, -1))), 2, "any"),
    "negi": Rule(lambda w, x: w.op("arith.subi", w.like(x, 0), x), 1, "integer"),
}
