"""`parse` and `to_text`: between files and `mlir.ir` modules."""

from __future__ import annotations

import os
import re
import unicodedata

from mlir import ir

from .context import shared_context
from .errors import StickwiseError
from .fatal import check_escapes
from .limits import MAX_FILE_BYTES, check_limits
from .ops import DIALECTS, announce_to_bindings
from .placement import Placer, without_locations
from .syntax.columns import Columns
from .syntax.scanner import STRING, Malformed, read_aliases
from .syntax.spellings import canonical_spellings
from .syntax.writer import custom_form
from .verifier import verify

_BYTECODE = b"ML\xefR"
_LONG_STRING = 1000
_STRING = re.compile(STRING)
_COMMENT = re.compile(rf"({STRING})|//[^\n]*")
_UNKNOWN_OP = re.compile(r"Dialect `[^']*' not found for custom op '([^']*)'|custom op '([^']*)' is unknown")


def parse(
    source: object,
    *,
    filename: str | None = None,
    context: ir.Context | None = None,
    value_names: bool = False,
) -> ir.Module:
    """Reads and verifies MLIR text, bytecode, a `Path` to either, or a module from any build of the bindings.

    Each op's location leads to its place in the file and to what the file recorded for it. Arguments of
    functions keep their SSA names, and with `value_names` the results of ops do too (see `source_name`).
    """
    if isinstance(source, os.PathLike):
        filename, source = filename or os.fsdecode(source), _contents(source)
    filename = (filename or "<input>").encode(errors="replace").decode()
    size = len(source) if isinstance(source, str | bytes | bytearray) else 0
    context = context or shared_context(size)
    context.allow_unregistered_dialects = True
    start = ir.Location.file(filename, 1, 1, context=context)
    original = _text_of(source, start)

    def refusal(error: Malformed, text: str) -> StickwiseError:
        line = text.count("\n", 0, error.offset) + 1
        column = len(text[text.rfind("\n", 0, error.offset) + 1 : error.offset].encode()) + 1
        at = Columns(original, text).original(line, column)
        return StickwiseError(error.message, ir.Location.file(filename, *at, context=context))

    if "/" in original:
        original = _COMMENT.sub(lambda found: found[1] or "", original)
    # A model's weights are long strings, which no check needs to wade through.
    text = _STRING.sub(_abridged, original)
    ours = any(f"{dialect}." in text for dialect in DIALECTS)
    try:
        check_limits(text)
        text = original
        check_escapes(text)
        if ours:
            from .syntax.reader import Reader  # a file in upstream dialects alone is spared this import

            announce_to_bindings()
            text = canonical_spellings(text, read_aliases(text))
            text = Reader(text, read_aliases(text)).rewrite()
    except Malformed as error:
        raise refusal(error, text) from None
    placer = Placer(filename, Columns(original, text), value_names)
    module = _read(text, placer, context, moved=text != original or value_names or not text.isascii())
    if ours:
        verify(module)
    return module


def _abridged(string: re.Match[str]) -> str:
    return string[0] if string.end() - string.start() < _LONG_STRING else '""'


def _contents(path: os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(min(os.fstat(file.fileno()).st_size or MAX_FILE_BYTES, MAX_FILE_BYTES) + 1)
    except OSError as error:
        raise StickwiseError(f"cannot read {os.fsdecode(path)}: {error.strerror}") from None


def _text_of(source: object, start: ir.Location) -> str:
    if not isinstance(source, str | bytes | bytearray):
        operation = getattr(source, "operation", source)
        with_locations = getattr(operation, "get_asm", None)
        source = with_locations(enable_debug_info=True) if with_locations else str(source)
    if len(source) > MAX_FILE_BYTES:
        raise StickwiseError(f"the input is larger than the limit of {MAX_FILE_BYTES >> 20} MB", start)
    if not isinstance(source, str):
        if source.startswith(_BYTECODE):
            from .bytecode import bytecode_to_text

            return bytecode_to_text(bytes(source), start)
        source = source.decode(errors="replace")
    elif not source.isascii():
        source = source.encode(errors="replace").decode()  # MLIR cannot be given a lone surrogate
    if "\0" in source:
        raise StickwiseError("the input is neither MLIR bytecode nor UTF-8 text; save it as UTF-8", start)
    text: str = source.removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _native(text: str, filename: str, context: ir.Context) -> tuple[ir.Module, bool]:
    """The module, and whether its locations name the file: only MLIR's parser for one op is told that."""
    if "module" in text or text.count("func.func") + text.count("tt.func") == 1:
        try:
            top = ir.Operation.parse(text, source_name=filename, context=context).operation
        except ir.MLIRError as error:
            if "single top-level operation" not in str(error):
                raise
        else:
            module = ir.Module.create(top.location)
            if top.name != "builtin.module":
                module.body.append(top)
                return module, True
            for name in top.attributes:
                module.operation.attributes[name] = top.attributes[name]
            for child in list(top.regions[0].blocks[0]):
                module.body.append(child)
            return module, True
    return ir.Module.parse(text, context), False


def _read(text: str, placer: Placer, context: ir.Context, moved: bool) -> ir.Module:
    """Reads generic text. One that has locations is read without them too, to learn where its ops stand."""
    bare = without_locations(text)
    try:
        placed, named = _native(bare, placer.filename, context)
    except ir.MLIRError as error:
        raise _refusal(error, text if bare != text else None, placer, context) from None
    if bare == text:
        placer.place(placed, None, every_op=moved or not named)
        return placed
    try:
        recorded, _ = _native(text, placer.filename, context)
    except ir.MLIRError as error:
        raise _refusal(error, None, placer, context) from None
    placer.place(recorded, placed, every_op=True)
    return recorded


def _refusal(
    error: ir.MLIRError, located_text: str | None, placer: Placer, context: ir.Context
) -> StickwiseError:
    found = StickwiseError.from_mlir(error)
    message, recorded = found.message, None
    if unknown := _UNKNOWN_OP.match(message):
        message = f"unknown op '{unknown[1] or unknown[2]}'"
        if (unknown[1] or "").startswith("torch."):
            message += ": have torch-mlir lower the model to linalg on tensors"
    where = found.location or ir.Location.unknown(context)
    if message == "unexpected character" and (character := placer.character_at(where)):
        # It may be invisible, or look like the one that was meant.
        message += f" U+{ord(character):04X} ({unicodedata.name(character, 'unprintable').lower()})"
    if located_text is not None:
        try:
            _native(located_text, placer.filename, context)
        except ir.MLIRError as again:
            twin = StickwiseError.from_mlir(again)
            recorded = twin.location if twin.python_position and twin.message == found.message else None
    notes = [(text, place and placer.locate(place, None, wrapped=True)) for text, place in found.notes]
    return StickwiseError(message, placer.locate(where, recorded, wrapped=True), notes)


def to_text(
    module: ir.Module | ir.Operation | ir.OpView, *, generic: bool = False, locations: bool = False
) -> str:
    """A module or op in custom syntax, or in the generic form that stock MLIR reads."""
    printed = module.operation.get_asm(print_generic_op_form=generic, enable_debug_info=locations)
    assert isinstance(printed, str)
    return (printed if generic else custom_form(printed)).rstrip("\n") + "\n"
