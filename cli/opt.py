"""`stickwise opt`: runs chosen passes, with the habits of mlir-opt."""

import argparse
import copy
import difflib
import io
import re
import shlex
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from mlir import ir
from mlir.passmanager import PassManager

from ..dialects import StickwiseError, shared_context, to_text
from . import pipeline
from .arguments import add_pass_options
from .diagnostics import Diagnostic, Printer, diagnostics_of
from .errors import CommandError
from .expectations import unmet_expectations
from .files import display_name, replacing
from .passes import Step, steps_named, summaries
from .source import load_module, read_source
from .terminal import printable

OURS = "stickwise-"
NEEDS_NESTING = re.compile(r"restricted to '([\w.]+)'")


def opt(args: argparse.Namespace) -> int:
    if args.passes and args.pass_pipeline is not None:
        raise CommandError(
            f"--pass-pipeline cannot be combined with a pass's own flag, such as {args.passes[0]}"
        )
    args.sources[display_name(args.file)] = b""  # errors are about the program, though a device is read first
    if args.passes:
        steps = [step for flag in args.passes for step in _steps(pipeline.from_flag(flag), args, nest=True)]
    else:
        steps = [
            step for part in pipeline.from_pipeline(args.pass_pipeline or "") for step in _steps(part, args)
        ]
    driver, printer = _Driver(args, steps), Printer(args.sources)
    outputs, failed = [], False
    for piece in _pieces(read_source(args.file, args), args.split_input_file):
        output, said = driver.process(piece)
        if args.verify_diagnostics:
            said = unmet_expectations(piece.decode(errors="replace"), display_name(args.file), said)
        printer.show(*said)
        failed |= any(diagnostic.severity == "error" for diagnostic in said)
        outputs.append(output)
    if args.mlir_timing:
        driver.print_times()
    # In a pipe, the pieces that went well are still shown. A file is never left partial.
    if not failed or args.output == "-":
        with replacing(args.output) as file:
            file.write(f"\n{args.split_input_file}\n".encode().join(outputs))
    return int(failed)


def _pieces(data: bytes, marker: str | None) -> Iterator[bytes]:
    """The pieces between marker lines, each padded with blank lines so that it keeps its line numbers."""
    lines = 0
    splitter = rb"(?m)^[ \t]*%b[ \t]*(?=\r?$)" % re.escape((marker or "").encode())
    for piece in re.split(splitter, data) if marker else [data]:
        yield b"\n" * lines + piece
        lines += piece.count(b"\n")


def _steps(element: pipeline.Element, args: argparse.Namespace, *, nest: bool = False) -> list[Step]:
    """The steps that an element stands for. With `nest`, a pass on some inner op is nested under that op."""
    if element.nested is None and element.name.startswith(OURS):
        if steps := steps_named(element.name, _with_options(element, args)):
            return steps
        close = difflib.get_close_matches(element.name, summaries(), 1)
        raise CommandError(
            f"no pass is called {element.name}; {f'did you mean {close[0]}?' if close else 'see --help'}"
        )
    if ours := [inner.name for inner in element.passes() if inner.name.startswith(OURS)]:
        raise CommandError(f"{ours[0]} runs on the whole module: move it out of {element.name}(...)")
    try:
        _manager(element, shared_context())
    except ValueError as error:
        if nest and (anchor := NEEDS_NESTING.search(str(error))):
            return _steps(pipeline.Element(anchor[1], nested=(element,)), args)
        if nest and "does not refer to a registered pass" in str(error):
            raise CommandError(f"--{element.name} is neither a flag nor a pass; see --help") from None
        cause = str(error).splitlines()[0].rpartition("error: ")[2]
        raise CommandError(f"cannot use {element}: {cause}") from None
    return [Step(str(element), lambda module: _manager(element, module.context).run(module))]


def _manager(element: pipeline.Element, context: ir.Context) -> PassManager:
    manager = PassManager("builtin.module", context)
    manager.add(printable(str(element)))
    return manager


def _with_options(element: pipeline.Element, args: argparse.Namespace) -> argparse.Namespace:
    """The command's flags, and then the pass's own: `{grid=4 narrow-f64}` is `--grid=4 --narrow-f64`."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    add_pass_options(parser)
    try:
        own, unknown = parser.parse_known_args(
            [f"--{word}" for word in shlex.split(element.options)], copy.copy(args)
        )
    except (argparse.ArgumentError, ValueError) as error:
        raise CommandError(f"in the options of {element.name}: {error}") from None
    if unknown:
        raise CommandError(f"{element.name} has no option {unknown[0].removeprefix('--')}")
    return own


class _Driver:
    """Takes each piece through the steps, and keeps the times."""

    def __init__(self, args: argparse.Namespace, steps: list[Step]) -> None:
        self.args, self.steps = args, steps
        self.seconds: dict[tuple[int, str], float] = defaultdict(float)

    def process(self, piece: bytes) -> tuple[bytes, list[Diagnostic]]:
        """The output, which is empty after an error, and every diagnostic."""
        said: list[Diagnostic] = []
        try:
            with self._timed(-1, "Parser"):
                module = load_module(self.args, piece)
            with _collecting(module.context, said):
                for at, step in enumerate(self.steps):
                    with self._dumping(step, module), self._timed(at, step.name):
                        step.run(module)
            with self._timed(len(self.steps), "Output"):
                return self._output(module), said
        except StickwiseError as error:
            return b"", said + diagnostics_of(error)

    def _text(self, module: ir.Module) -> str:
        return to_text(
            module, generic=self.args.mlir_print_op_generic, locations=self.args.mlir_print_debuginfo
        )

    def _output(self, module: ir.Module) -> bytes:
        if not self.args.emit_bytecode:
            return self._text(module).encode()
        stream = io.BytesIO()
        module.operation.write_bytecode(stream)
        return stream.getvalue()

    @contextmanager
    def _dumping(self, step: Step, module: ir.Module) -> Iterator[None]:
        def dump(when: str, text: str) -> None:
            print(f"// -----// IR Dump {when} {step.name} //----- //\n{text}", file=sys.stderr)

        args = self.args
        before = (
            self._text(module) if args.mlir_print_ir_before_all or args.mlir_print_ir_after_change else ""
        )
        if args.mlir_print_ir_before_all:
            dump("Before", before)
        yield
        if args.mlir_print_ir_after_all or args.mlir_print_ir_after_change:
            after = self._text(module)
            if after != before or not args.mlir_print_ir_after_change:
                dump("After", after)

    @contextmanager
    def _timed(self, order: int, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[order, name] += time.perf_counter() - start

    def print_times(self) -> None:
        total = sum(self.seconds.values())
        rule = f"==={'-' * 73}==="
        rows = [(name, seconds) for (_, name), seconds in sorted(self.seconds.items())] + [("Total", total)]
        lines = [rule, "... Execution time report ...".center(len(rule)).rstrip(), rule]
        lines += [f"  Total Execution Time: {total:.4f} seconds", "", "  ----Wall Time----  ----Name----"]
        lines += [f"  {seconds:8.4f} ({seconds / total:6.1%})  {name}" for name, seconds in rows]
        print(*lines, sep="\n", file=sys.stderr)


@contextmanager
def _collecting(context: ir.Context, said: list[Diagnostic]) -> Iterator[None]:
    """Gathers warnings and remarks. Errors do not come this way: a pass manager raises them."""

    def collect(diagnostic: ir.Diagnostic) -> bool:
        for part in (diagnostic, *diagnostic.notes):
            if not part.message.startswith("see current operation"):
                said.append(Diagnostic(part.severity.name.lower(), part.message, part.location))
        return True

    with context.attach_diagnostic_handler(collect):
        yield
