"""One spelling for each type and attribute of Spyre's dialects.

Stock MLIR keeps them as opaque text and compares that text, so two spellings would be two types.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from mlir import ir

from ..context import shared_context
from .scanner import INTEGER, KEYWORD, STRING, Malformed, Scanner

_SCALAR = r"(?:[su]?i(?:1|8|16|32|64)|bf16|f16|f32|f64)"
_EXTENTS = r"(?:[1-9]\d{0,8}x)"
# Nearly every occurrence is already canonical, and is passed over without a visit from Python.
_CANONICAL = (
    rf"tt\.ptr<{_SCALAR}>|tt\.tensordesc<{_EXTENTS}++{_SCALAR}>|ktdp\.access_tile<{_EXTENTS}*+index>"
    r"|ktdp\.memory_space<(?:global|ct_local)>(?!\s*>)|vectorchain<\w+ \w+>"
)
_CANDIDATE = re.compile(
    rf"{STRING}|[!#](?!{_CANONICAL})(?:tt\.(?:ptr|tensordesc)\b|ktdp\.\w+|(?:ktdf_arch\.map|vectorchain)(?=\s*<))"
)
_ALIAS_USE = re.compile(r"[!#][A-Za-z_][\w$]*+(?![.<])")
_DIMENSIONS = re.compile(r"(?:(?:\d{1,18}|\?)\s*x\s*)*")
_OLD_SPACES = {"HBM": "global", "LX": "ct_local"}
_PAIRED = re.compile(r"0 <= ([^,]*),")


def _native(kind: type[ir.Type] | type[ir.Attribute], text: str) -> str:
    try:
        return str(kind.parse(canonical_spellings(text, {}), shared_context()))
    except ir.MLIRError as error:
        raise Malformed(error.error_diagnostics[0].message, 0) from None


def _element(scanner: Scanner) -> str:
    return _native(ir.Type, scanner.type())


def _extents(scanner: Scanner) -> list[str]:
    return [
        e if e == "?" else str(int(e)) for e in re.findall(r"\d+|\?", scanner.match(_DIMENSIONS, "extents"))
    ]


def _pointer(scanner: Scanner) -> str:
    pointee = _element(scanner)
    if pointee.startswith("tensor<"):
        raise Malformed("block pointers are not supported: use tl.make_tensor_descriptor", 0)
    space = int(scanner.match(INTEGER, "an address space")) if scanner.take(",") else 1
    return f"!tt.ptr<{pointee}>" if space == 1 else f"!tt.ptr<{pointee}, {space}>"


def _descriptor(scanner: Scanner) -> str:
    wrapped = scanner.take("tensor")
    if wrapped:
        scanner.expect("<")
    extents, element = _extents(scanner), _element(scanner)
    if wrapped:
        scanner.expect(">")
    if not extents or "?" in extents or "0" in extents:
        raise Malformed("a block needs at least one extent, and each must be a positive number", 0)
    if not re.fullmatch(r"[su]?i[1-9]\d*|b?f\d\w*", element):
        raise Malformed(f"a block holds integers or floats, not {element}", 0)
    return f"!tt.tensordesc<{'x'.join([*extents, element])}>"


def _access_tile(scanner: Scanner) -> str:
    extents = _extents(scanner)
    scanner.expect("index")
    return f"!ktdp.access_tile<{'x'.join([*extents, 'index'])}>"


def _runtime_argument(scanner: Scanner) -> str:
    parts, stated = [_element(scanner)], {}
    while scanner.take(","):
        key = scanner.match(KEYWORD, "'granularity' or 'upperbound'")
        scanner.expect("=")
        stated[key] = int(scanner.match(INTEGER, "an integer"))
        if key not in ("granularity", "upperbound") or stated[key] <= 0:
            raise Malformed("only a positive granularity and upperbound may be stated", 0)
    return f"!ktdp.runtime_arg<{', '.join(parts + [f'{key}={stated[key]}' for key in sorted(stated)])}>"


def future_text(partials: Sequence[str], groups: str) -> str:
    """A future's type as stock MLIR can hold it, given its set as MLIR prints it.

    MLIR finds the end of an opaque type by counting angle brackets, and takes `>=` for one. So each pair
    of inequalities is written `0 <= a, b >= 0`, which is balanced and means the same to IBM's parser.
    """
    space, _, body = groups.partition(" : (")
    constraints = [text for text in body[:-2].split(", ") if text != "0 >= 0"] or ["0 == 0"]
    if sum(">=" in text for text in constraints) % 2:
        constraints.append("0 >= 0")
    for i in [i for i, text in enumerate(constraints) if ">=" in text][::2]:
        constraints[i] = "0 <= " + constraints[i].removesuffix(" >= 0")
    return f"!ktdp.tile_future<({', '.join(partials)}), groups = {space} : ({', '.join(constraints)})>>"


def unpaired(future: str) -> str:
    """The text of `future_text` with its inequalities as IBM's tools write them."""
    return _PAIRED.sub(r"\1 >= 0,", future).replace(", 0 >= 0)", ")")


def _future(scanner: Scanner) -> str:
    partials = [_native(ir.Type, text) for text in scanner.result_types()]
    for token in (",", "groups", "="):
        scanner.expect(token)
    groups = _native(ir.Attribute, scanner.named("an affine set"))
    if not groups.startswith("affine_set<(d0) :"):
        raise Malformed("groups must be an affine set with one dim and no symbols", 0)
    if not partials or not all(text.startswith("tensor<") for text in partials):
        raise Malformed("a future holds one or more tensors", 0)
    return future_text(partials, groups)


def _memory_space(scanner: Scanner) -> str:
    written = scanner.match(KEYWORD, "a memory space")
    space = _OLD_SPACES.get(written, written)
    if space not in ("global", "ct_local"):
        raise Malformed(f"'{written}' is no memory space: write global or ct_local", 0)
    if not scanner.take(","):
        return f"#ktdp.memory_space<{space}>"
    if not scanner.take("core"):
        scanner.expect("ct_id")
    scanner.expect("=")
    core = int(scanner.match(INTEGER, "a core number"))
    if space != "ct_local" or core < 0:
        raise Malformed("ct_id is a core's number, and goes only with ct_local", 0)
    return f"#ktdp.memory_space<ct_local, ct_id = {core}>"


def _device_map(scanner: Scanner) -> str:
    entries = [] if scanner.at(">") else scanner.separated(lambda: scanner.item("an entry"))
    if not all("=" in entry[1:] for entry in entries):
        raise Malformed("each entry is written key = value", 0)
    text = re.sub(rf"({STRING})|\s+", lambda found: found[1] or " ", ", ".join(entries))
    return f"#ktdf_arch.map<{canonical_spellings(text, {})}>"


def _vectorchain_enum(scanner: Scanner) -> str:
    return f"#vectorchain<{scanner.match(KEYWORD, 'an enum')} {scanner.match(KEYWORD, 'its value')}>"


_PARAMETERS: dict[str, Callable[[Scanner], str]] = {
    "!tt.ptr": _pointer,
    "!tt.tensordesc": _descriptor,
    "!ktdp.access_tile": _access_tile,
    "!ktdp.runtime_arg": _runtime_argument,
    "!ktdp.tile_future": _future,
    "#ktdp.memory_space": _memory_space,
    "#ktdp.spyre_memory_space": _memory_space,
    "#ktdf_arch.map": _device_map,
    "#vectorchain": _vectorchain_enum,
}


@lru_cache(maxsize=4096)
def _canonical(head: str, parameters: str) -> str:
    scanner = Scanner(parameters)
    scanner.expect("<")
    text = _PARAMETERS[head](scanner)
    scanner.expect(">")
    return text


def read_parameters(scanner: Scanner, head: str) -> str:
    """Reads the `<...>` of the type or attribute named `head`, and gives the whole in its one spelling."""
    start = scanner.offset
    parameters = scanner.bracketed("<")
    if "!" in parameters or "#" in parameters:
        parameters = _ALIAS_USE.sub(lambda found: scanner.aliases.get(found[0], found[0]), parameters)
    try:
        return _canonical(head, parameters)
    except Malformed as error:
        raise Malformed(f"malformed {head}: {error.message}", start) from None


def canonical_spellings(text: str, aliases: Mapping[str, str]) -> str:
    """`text` with every such type and attribute respelled. Each token stays on its line."""
    pieces: list[str] = []
    done = 0
    for found in _CANDIDATE.finditer(text):
        head, start = found[0], found.start()
        if head[0] == '"' or start < done:
            continue
        if head not in _PARAMETERS:
            raise Malformed(f"unknown {'type' if head[0] == '!' else 'attribute'} '{head}'", start)
        scanner = Scanner(text, aliases, found.end())
        spelling = read_parameters(scanner, head)
        before = text[done:start]
        if "memory_space" in head and scanner.at(">") and before.rstrip().endswith(","):
            # Stock MLIR refuses it as a memref's memory space. The op that makes the view states it too.
            before, spelling = " ".join(before.rsplit(",", 1)), ""
        pieces += before, spelling, "\n" * text.count("\n", start, scanner.end)
        done = scanner.end
    return "".join([*pieces, text[done:]]) if pieces else text
