"""The first step of lowering: refuses, with the reason, any op or type that the device cannot run."""

from __future__ import annotations

from itertools import combinations

from mlir import ir

from ...dialects import Device, Interface, StickwiseError, element_of, operations
from ...normalize.ops import LAYOUT, block_of, is_used, string
from ..elements import ITEMSIZE, WIDE, lanes_of
from ..emit.vector_code import RESERVED_REGISTERS
from ..operations import SUPPORTED
from .arrays import physical_bytes
from .function import RULES, unbound_size
from .tensors import layout_of

_TERMINATORS = (
    "func.return",
    "scf.yield",
    "scf.condition",
    "linalg.yield",
    "ktdp.yield_partial",
    "ktdp.yield_reduced",
)
_IN_BODIES = frozenset((*SUPPORTED, "linalg.index", "linalg.yield", "arith.constant", "tensor.extract"))
_OUTSIDE_BODIES = frozenset((*SUPPORTED, *RULES, *_TERMINATORS))
_NEAREST_EVEN = 0


def check(function: ir.Operation, interface: Interface, device: Device) -> None:
    """Whether 64-bit integers fit 32 bits, and sizes are bounded, shows when the function is read next."""
    if device.registers <= RESERVED_REGISTERS or "i32" not in device.types:
        raise StickwiseError(
            f"the device '{device.name}' needs more than {RESERVED_REGISTERS} stick registers, and i32 lanes "
            "for positions and masks",
            function,
        )
    _check_ports(function, interface)
    checker = _Checker(device)
    block = block_of(function)
    for argument in block.arguments:
        shaped = isinstance(argument.type, ir.ShapedType)
        if shaped and not argument.type.has_static_shape:
            raise unbound_size(function)
        if is_used(argument):
            checker.check_type(argument.type, function, loaded=shaped)
    for op in operations(function, stop_at=("linalg.generic",)):
        if op != function:
            checker.check_op(op, _OUTSIDE_BODIES)
    if any(
        isinstance(v.type, ir.ShapedType) and not v.type.has_static_shape
        for v in block.operations[-1].operands
    ):
        raise unbound_size(function)


def _check_ports(function: ir.Operation, interface: Interface) -> None:
    for port in (*interface.arguments, *interface.results, *interface.globals):
        _check_stick(port.layout, port.element, function)
    spans = sorted((port.address or 0, physical_bytes(port), n) for n, port in enumerate(interface.globals))
    for (start, size, first), (other, _, second) in combinations(spans, 2):
        a, b = interface.globals[first], interface.globals[second]
        if other < start + size and a.element != b.element:
            raise StickwiseError(
                f"{a.name} holds {a.element} and {b.name} holds {b.element}, but they overlap in device "
                "memory; an address counts elements, so move one of them",
                function,
            )


def _check_stick(layout: str | None, element: str, op: ir.Operation) -> None:
    widths = [axis.width for axis in layout_of(layout).dims if axis.width] if layout else []
    if widths and element in ITEMSIZE and element != "i1" and set(widths) != {lanes_of(element)}:
        raise StickwiseError(
            f"the layout {layout} does not have the device's stick of {lanes_of(element)} {element} lanes; "
            "--allow-any-stick serves only normalize and run",
            op,
        )


class _Checker:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.passed: set[ir.Type] = set()

    def check_op(self, op: ir.Operation, allowed: frozenset[str]) -> None:
        name = op.name
        if name not in allowed:
            place = " in a generic's body" if allowed is _IN_BODIES else ""
            raise StickwiseError(f"{name}: the device has no way to run this op{place}", op)
        for result in op.results:
            if not name.startswith("ktdp.") or isinstance(result.type, ir.ShapedType):
                self.check_type(result.type, op, loaded=name == "ktdp.load")
        if name in SUPPORTED and isinstance(op.results[0].type, ir.ShapedType):
            raise StickwiseError(f"{name}: it works on {op.results[0].type}, not on single elements", op)
        if (
            name == "arith.truncf"
            and (mode := op.attributes.get("roundingmode"))
            and mode.value != _NEAREST_EVEN
        ):
            raise StickwiseError("arith.truncf: the device only rounds to the nearest, with ties to even", op)
        if name == "ktdp.construct_memory_view":
            _check_stick(string(op, LAYOUT), str(element_of(op.result.type)), op)
        if name == "linalg.generic":
            most = self.device.registers - RESERVED_REGISTERS
            if len(op.results) > most and "reduction" in str(op.attributes["iterator_types"]):
                raise StickwiseError(
                    f"linalg.generic: its {len(op.results)} running values are more than the {most} that fit "
                    "the register file; reduce fewer at a time",
                    op,
                )
            if not len(op.results):
                raise StickwiseError("linalg.generic: it works on memrefs; the back end takes tensors", op)
            for inner in operations(op):
                if inner != op:
                    self.check_op(inner, _IN_BODIES)

    def check_type(self, whole: ir.Type, op: ir.Operation, loaded: bool = False) -> None:
        if whole in self.passed and not loaded:
            return
        if isinstance(whole, ir.VectorType | ir.UnrankedTensorType):
            raise StickwiseError(f"{op.name}: the back end takes scalars and ranked tensors, not {whole}", op)
        element = str(element_of(whole))
        if element in WIDE and loaded:
            raise StickwiseError(
                f"{op.name}: the device has no {element} lanes, and data in memory is not known to fit i32; "
                "pass it as i32",
                op,
            )
        needs_f32 = element == "bf16" and "f32" not in self.device.types
        if (element not in self.device.types and element not in WIDE and element != "i1") or needs_f32:
            advice = (
                "pass --narrow-f64 to compute it in f32"
                if element == "f64"
                else f"it has {', '.join(self.device.types)}"
            )
            lacking = "f32, in which bf16 is computed" if needs_f32 else element
            raise StickwiseError(f"{op.name}: the device '{self.device.name}' has no {lacking}; {advice}", op)
        self.passed.add(whole)
