"""The command line's grammar and help. Imports only the standard library."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

OVERVIEW = """\
examples:
  stickwise normalize softmax.ttir --layout 'x=M, N @ stick' --bind N=128
  stickwise lower softmax.ttir --layout 'x=M, N @ stick' --bind M=64 --bind N=128 -o softmax.dfir
  stickwise run softmax.dfir --inputs in.npz --outputs out.npz
  stickwise check model.mlir
  stickwise explain model.mlir --html model.html
  stickwise opt model.mlir --canonicalize --stickwise-normalize --cse

`stickwise COMMAND --help` lists a command's flags.
"""

NOTATION = """
ARG is an argument's name, argN for its position, or resultN. SPEC is a layout:
  'M, N @ stick'          sticks run along the second dim
  'M @ core, N @ stick'   and the first is divided among the cores
  '(d0, d1) -> (d0, d1 floordiv 64, d1 mod 64)'   any other order
"""

EXAMPLES = {
    "normalize": """\
  stickwise normalize softmax.ttir --layout 'x=M, N @ stick' --layout 'y=M, N @ stick' --grid 32
  stickwise normalize model.mlir --layout 'arg0=M @ stick, K' --print-generic | mlir-opt
""",
    "lower": """\
  stickwise lower softmax.ttir --layout 'x=M, N @ stick' --bind M=64 --bind N=128 -o softmax.dfir
  stickwise lower model.mlir --narrow-f64 --device device.mlir -o model.dfir
  stickwise lower add.mlir --emit ktir
""",
    "run": """\
  stickwise run softmax.ttir --bind M=64 --bind N=128
  stickwise run softmax.dfir --inputs in.npz --outputs out.npz --report report.json
  stickwise run softmax.dfir --trace timeline.json
""",
    "check": """\
  stickwise check model.mlir --seed 7
  stickwise check softmax.ttir --layout 'x=M, N @ stick' --inputs in.npz --until normalize
""",
    "explain": """\
  stickwise explain softmax.ttir --layout 'x=M, N @ stick'
  stickwise explain model.mlir --html model.html
  stickwise explain model.mlir --json | jq .
""",
    "opt": """\
  stickwise opt model.mlir --canonicalize --stickwise-normalize --mlir-timing
  stickwise opt model.mlir --pass-pipeline='builtin.module(stickwise-normalize,func.func(cse))'
  stickwise opt errors.mlir --stickwise-normalize --split-input-file --verify-diagnostics
""",
}


class Pairs(argparse.Action):
    """Gathers repeated `ARG=TEXT` flags into a dictionary. `const` converts the text."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        name, equals, text = (part.strip() for part in str(values).partition("="))
        name = name.removeprefix("%")
        if not (name and equals and text):
            raise argparse.ArgumentError(self, f"expected {self.metavar}, not {values!r}")
        pairs = dict(getattr(namespace, self.dest))
        if name in pairs:
            raise argparse.ArgumentError(self, f"{name} is given twice: {pairs[name]!r} and {text!r}")
        try:
            pairs[name] = self.const(text)
        except ValueError as error:
            raise argparse.ArgumentError(self, f"{name}: {error}") from None
        setattr(namespace, self.dest, pairs)


class Version(argparse.Action):
    """Like argparse's own, but reads the package metadata only when asked."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        # The bindings' version is MLIR's with a build number after it.
        mlir = ".".join(version("xtc-mlir-python-bindings").split(".")[:3])
        print(f"stickwise {version('stickwise')} (MLIR {mlir})")
        parser.exit()


class Parser(argparse.ArgumentParser):
    """A parser that can take flags as mlir-opt does: with one dash or two, and any unknown one a pass."""

    takes_passes = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if not self.takes_passes:
            return super().parse_known_args(args, namespace)
        known, words, passes = self._option_string_actions, list[str](), list[str]()
        for word in args:
            flag = word.partition("=")[0]
            is_value = bool(words) and words[-1] in known and known[words[-1]].nargs is None
            if is_value or flag in known or word == "-" or not word.startswith("-"):
                words.append(word)
            elif f"-{flag}" in known:
                words.append(f"-{word}")
            else:
                passes.append(word)
        # An optional value is given only with `=`; otherwise the flag would swallow the file's name.
        words = [f"{w}={known[w].const}" if w in known and known[w].nargs == "?" else w for w in words]
        namespace, rest = super().parse_known_args(words, namespace)
        namespace.passes = passes
        return namespace, rest

    def format_help(self) -> str:
        if not self.takes_passes:
            return super().format_help()
        from .passes import describe_passes

        flags, heading, examples = super().format_help().partition("examples:")
        return f"{flags}{describe_passes()}\n\n{heading}{examples}"


def scalar(text: str) -> int | float:
    if text.lower() in ("true", "false"):
        return int(text.lower() == "true")
    readers: tuple[Callable[[str], int | float], ...] = (int, lambda digits: int(digits, 0), float)
    for read in readers:
        try:
            return read(text)
        except ValueError:
            continue
    raise ValueError(f"{text!r} is not a number")


def grid(text: str) -> tuple[int, ...]:
    sizes = [size.strip() for size in text.split(",")]
    if not all(size.isdecimal() and int(size) > 0 for size in sizes):
        raise argparse.ArgumentTypeError(f"expected positive sizes such as 32 or 4,8, not {text!r}")
    return tuple(map(int, sizes))


def seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def add_program_flags(parser: argparse.ArgumentParser, *, any_stick: bool = True) -> None:
    """What the source leaves unsaid: layouts, grid and sizes."""
    add = parser.add_argument_group("the program").add_argument
    add("--layout", dest="layouts", action=Pairs, const=str, default={}, metavar="ARG=SPEC",
        help="state the layout of an argument or result (repeatable)")  # fmt: skip
    add("--grid", type=grid, metavar="N[,N...]", help="programs to launch along each axis")
    add("--bind", action=Pairs, const=scalar, default={}, metavar="ARG=VALUE",
        help="make a scalar argument a constant (repeatable)")  # fmt: skip
    add("--data-layout", choices=("device", "host"), default="device",
        help="whether a laid-out descriptor's memory is in sticks (default) or in logical order")  # fmt: skip
    add("--function", metavar="NAME", help="work on this function of the module, and no other")
    if any_stick:
        add("--allow-any-stick", action="store_true", help="accept sticks that are not 128 bytes")


def add_numeric_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("numerics").add_argument
    add("--assume-no-nan", action="store_true", help="turn maxnumf and minnumf into maximumf and minimumf")
    add("--narrow-f64", action="store_true", help="compute f64 in f32, since the device has no f64")


def add_output_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", dest="output", default="-", metavar="OUT", help="write here, not to stdout")


def add_device_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", metavar="FILE", help="a ktdf_arch description (default: Spyre)")


def add_pass_options(parser: argparse.ArgumentParser) -> None:
    """All that our passes can be told, by `opt`'s flags or in a pass's own braces."""
    add_device_flag(parser)
    add_program_flags(parser)
    add_numeric_flags(parser)


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--inputs", metavar="IN.npz", help="logical arrays and scalars by ARG (default: random data)")
    add("--seed", type=seed, default=0, metavar="N", help="seed of the random data (default: 0)")


def add_opt_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("as in mlir-opt").add_argument
    add(
        "-p",
        "--pass-pipeline",
        metavar="PIPELINE",
        help="our passes and upstream's, in MLIR's pipeline syntax",
    )
    add("--split-input-file", nargs="?", const="// -----", metavar="=MARKER",
        help="treat each piece between `// -----` lines as a file of its own")  # fmt: skip
    for flag, purpose in (
        ("--verify-diagnostics", "check diagnostics against expected-error {{...}} comments"),
        ("--mlir-print-ir-before-all", "print the IR to stderr before each pass"),
        ("--mlir-print-ir-after-all", "print the IR to stderr after each pass"),
        ("--mlir-print-ir-after-change", "the same, but only after a pass that changes it"),
        ("--mlir-print-op-generic", "print the generic form"),
        ("--mlir-print-debuginfo", "print locations"),
        ("--mlir-timing", "print the time of each pass to stderr"),
        ("--emit-bytecode", "write MLIR bytecode"),
        ("--allow-unregistered-dialect", "accepted, and always so"),
        ("--mlir-disable-threading", "accepted, and always so"),
        ("--verify-each", "accepted, and always so"),
    ):
        add(flag, action="store_true", help=purpose)


def build_parser() -> Parser:
    parser = Parser(
        allow_abbrev=False,
        prog="stickwise",
        description="Compile Triton IR, KTIR and linalg to Spyre dataflow, and simulate it.",
        epilog=OVERVIEW,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("-V", "--version", action=Version, nargs=0, help="print our version and MLIR's")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)

    def command(name: str, handler: str, summary: str, *, piped: bool = False) -> Parser:
        sub = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            usage=f"%(prog)s {'[FILE]' if piped else 'FILE'} [flags]",
            epilog=f"examples:\n{EXAMPLES[name]}{NOTATION}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        sub.add_argument("file", metavar="FILE", nargs="?" if piped else None, default="-",
                         help="MLIR text or bytecode; - for standard input")  # fmt: skip
        sub.set_defaults(handler=handler)
        return sub

    normalize = command("normalize", "compile:normalize", "rewrite to linalg.generic over sticks and lanes")
    lower = command("lower", "compile:lower", "compile to Spyre dataflow (DFIR)")
    for sub in (normalize, lower):
        add_output_flag(sub)
        sub.add_argument("--print-generic", action="store_true", help="print the form that stock MLIR parses")
        sub.add_argument("--print-locations", action="store_true", help="print each op's source location")
        add_program_flags(sub, any_stick=sub is normalize)
        add_numeric_flags(sub)
    lower.add_argument("--emit", choices=("dfir", "ktir"), default="dfir",
                       help="DFIR (default), or KTIR for IBM's own scheduler")  # fmt: skip
    add_device_flag(lower)

    run = command("run", "run:run", "simulate a source, a normal form or a dataflow program")
    add_data_flags(run)
    run.add_argument("--outputs", metavar="OUT.npz", help="save each array argument and result")
    run.add_argument("--report", metavar="R.json", help="save the modelled cycles, bytes and busy times")
    run.add_argument("--trace", metavar="T.json", help="save a timeline of the units that Perfetto opens")
    run.add_argument("-q", "--quiet", action="store_true", help="print no summary and no progress")
    add_program_flags(run)

    check = command("check", "check:check", "run every stage on the same data and compare the values")
    add_data_flags(check)
    check.add_argument("--until", choices=("normalize", "lower"), default="lower",
                       help="the last stage to check (default: lower)")  # fmt: skip
    add_pass_options(check)

    explain = command("explain", "explain:explain", "show each value's layout, and why it has it")
    add_output_flag(explain)
    form = explain.add_mutually_exclusive_group()
    form.add_argument("--json", nargs="?", const="-", metavar="OUT", help="write JSON, for tools")
    form.add_argument("--html", nargs="?", const="-", metavar="OUT", help="write one self-contained page")
    add_program_flags(explain)
    add_numeric_flags(explain)

    opt = command("opt", "opt:opt", "run chosen passes, ours and upstream's, as mlir-opt does", piped=True)
    opt.takes_passes = True
    add_output_flag(opt)
    add_opt_flags(opt)
    add_pass_options(opt)
    return parser
