"""Reading, printing and typed views of `tt`, `tts`, `ktdp`, `spyreop`, DFIR and device descriptions."""

from . import ktdp
from .affine import Bound, box_bounds, box_set, evaluate, set_arity, set_constraints
from .context import new_context, shared_context
from .errors import Note, StickwiseError
from .interface import INTERFACE, Interface, Port, Work, read_interface, write_interface
from .limits import MAX_FILE_BYTES, MAX_NESTING, MAX_RANK
from .locations import Position, position, python_position, source_excerpt, source_name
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
