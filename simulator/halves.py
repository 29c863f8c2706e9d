"""Arithmetic on floats narrower than f32: each op is done in f32 and rounded back.

For +, -, *, / and square roots that is exactly the narrow type's own result, as f32 has more than twice
its precision. NumPy converts f16 one element at a time, so once a process has converted enough to pay
for it, the two conversions are compiled for the host's vector instructions.
"""

import ctypes
import threading
from collections.abc import Callable
from importlib import import_module

import numpy as np

from .elements import Array, DType, is_float

F16, F32, F64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)

# Below this many elements a foreign call costs more than it saves.
_LARGE = 1 << 11
# Compiling takes as long as NumPy needs for a few times this many elements.
_WORTH_COMPILING = 1 << 21

_LOOP = """
llvm.func internal @{name}(%from: !llvm.ptr {{llvm.noalias}}, %to: !llvm.ptr {{llvm.noalias}}, %count: i64) {{
  %zero = llvm.mlir.constant(0 : i64) : i64
  %lanes = llvm.mlir.constant(16 : i64) : i64
  %last = llvm.sub %count, %lanes : i64
  llvm.br ^step(%zero : i64)
^step(%next: i64):
  %at = llvm.intr.smin(%next, %last) : (i64, i64) -> i64
  %source = llvm.getelementptr %from[%at] : (!llvm.ptr, i64) -> !llvm.ptr, {a}
  %target = llvm.getelementptr %to[%at] : (!llvm.ptr, i64) -> !llvm.ptr, {b}
  %x = llvm.load %source {{alignment = 1 : i64}} : !llvm.ptr -> vector<16x{a}>
  %y = llvm.{op} %x : vector<16x{a}> to vector<16x{b}>
  llvm.store %y, %target {{alignment = 1 : i64}} : vector<16x{b}>, !llvm.ptr
  %after = llvm.add %at, %lanes : i64
  %more = llvm.icmp "slt" %after, %count : i64
  llvm.cond_br %more, ^step(%after : i64), ^done
^done:
  llvm.return
}}
"""


class _Converter:
    def __init__(self) -> None:
        self.converted = 0
        self.lock = threading.Lock()
        self.loops: dict[DType, Callable[[int, int, int], None]] = {}

    def compile(self) -> None:
        from .jit import compile_functions

        features = import_module("numpy._core._multiarray_umath").__cpu_features__
        if not (features.get("F16C") or features.get("ASIMD")):
            return  # LLVM would call a run-time library that may be absent
        text = _LOOP.format(name="widen", op="fpext", a="f16", b="f32")
        text += _LOOP.format(name="narrow", op="fptrunc", a="f32", b="f16")
        signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
        addresses = compile_functions(text, ["@widen", "@narrow"])
        self.loops = dict(zip((F32, F16), map(signature, addresses), strict=True))

    def __call__(self, array: Array, dtype: DType) -> Array:
        if not self.loops:
            with self.lock:
                before, self.converted = self.converted, self.converted + array.size
                if before < _WORTH_COMPILING <= self.converted:
                    self.compile()
            if not self.loops:
                return array.astype(dtype)
        if not array.flags.c_contiguous:
            # A transposed array is converted as it lies in memory.
            order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
            dense = np.ascontiguousarray(array.transpose(order))
            return self(dense, dtype).transpose([order.index(axis) for axis in range(array.ndim)])
        result = np.empty(array.shape, dtype)
        self.loops[dtype](array.ctypes.data, result.ctypes.data, array.size)
        return result


_convert = _Converter()


def is_narrow(dtype: DType) -> bool:
    return dtype.itemsize < 4 and is_float(dtype)


def convert(array: Array, dtype: DType) -> Array:
    """`array.astype(dtype)`, without a copy where the type is the same."""
    have = array.dtype
    if have == dtype:
        return array
    if array.size >= _LARGE and ((have == F16 and dtype == F32) or (have == F32 and dtype == F16)):
        return _convert(array, dtype)
    return array.astype(dtype)


def widen(array: Array) -> Array:
    """Narrow floats as f32; anything else as it is."""
    return convert(array, F32) if is_narrow(array.dtype) else array
