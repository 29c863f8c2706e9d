"""Reading, printing and typed views of `tt`, `tts`, `ktdp`, `spyreop`, DFIR and device descriptions."""

from . import ktdp
from .affine import Bound, box_bounds, box_set, evaluate, set_arity, set_constraints
from .context import new_context, shared_context
from .device import DEVICE, SPYRE, Device, device_of, read_device
from .errors import Note, StickwiseError
from .fatal import exit_on_native_fault
from .interface import INTERFACE, Interface, Port, Work, read_interface, write_interface
from .launch import entry_function, function_name, function_type, functions, launch_grid
from .limits import MAX_FILE_BYTES, MAX_NESTING, MAX_RANK
from .locations import Position, position, python_position, source_excerpt, source_name
from .signature import LAYOUT, Statement, argument_names, describe, stated_layouts
from .text import parse, to_text
from .types import (
    DescriptorType,
    FutureType,
    access_tile_shape,
    access_tile_type,
    descriptor_type,
    element_of,
    future_type,
    pointee,
    runtime_argument_type,
    shape_of,
)
from .verifier import operations, verify
from .views import create, enum_word, named_operands

__all__ = [
    "DEVICE",
    "INTERFACE",
    "LAYOUT",
    "MAX_FILE_BYTES",
    "MAX_NESTING",
    "MAX_RANK",
    "SPYRE",
    "Bound",
    "DescriptorType",
    "Device",
    "FutureType",
    "Interface",
    "Note",
    "Port",
    "Position",
    "Statement",
    "StickwiseError",
    "Work",
    "access_tile_shape",
    "access_tile_type",
    "argument_names",
    "box_bounds",
    "box_set",
    "create",
    "describe",
    "descriptor_type",
    "device_of",
    "element_of",
    "entry_function",
    "enum_word",
    "evaluate",
    "exit_on_native_fault",
    "function_name",
    "function_type",
    "functions",
    "future_type",
    "ktdp",
    "launch_grid",
    "named_operands",
    "new_context",
    "operations",
    "parse",
    "pointee",
    "position",
    "python_position",
    "read_device",
    "read_interface",
    "runtime_argument_type",
    "set_arity",
    "set_constraints",
    "shape_of",
    "shared_context",
    "source_excerpt",
    "source_name",
    "stated_layouts",
    "to_text",
    "verify",
    "write_interface",
]
