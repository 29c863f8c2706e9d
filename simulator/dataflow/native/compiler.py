"""Translates native routines (see `language.py`) from their Python source to the LLVM dialect.

The subset: assignments, `if`, `while`, `return`, integer arithmetic, comparisons, `min`, `max`, fields of
records, and calls of other routines and of primitives. `//` is for operands that are not negative.
"""

import ast
import inspect
import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import Any

from .language import RECORDS, Primitive, Record

_ARITHMETIC: dict[type, tuple[str, Callable[[int, int], int]]] = {
    ast.Add: ("add", operator.add),
    ast.Sub: ("sub", operator.sub),
    ast.Mult: ("mul", operator.mul),
    ast.FloorDiv: ("udiv", operator.floordiv),
    ast.Mod: ("urem", operator.mod),
    ast.BitAnd: ("and", operator.and_),
    ast.BitOr: ("or", operator.or_),
    ast.BitXor: ("xor", operator.xor),
    ast.LShift: ("shl", operator.lshift),
    ast.RShift: ("ashr", operator.rshift),
}
_PREDICATES = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "slt", ast.LtE: "sle", ast.Gt: "sgt", ast.GtE: "sge"}

Function = Callable[..., Any]
Refer = Callable[[Function], str | int]


@dataclass(frozen=True)
class _Word:
    """An SSA name or a constant, with the record that it points to, if any."""

    value: str | int
    record: type[Record] | None = None


@dataclass
class _Call:
    """One inlined body: its module's names, its variables, and where `return` goes."""

    names: Mapping[str, Any]
    reassigned: frozenset[str]
    exit: str
    returns: bool = False
    fixed: dict[str, _Word] = field(default_factory=dict)
    cells: dict[str, _Word] = field(default_factory=dict)


@cache
def _definitions(module: str) -> dict[str, ast.FunctionDef]:
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}


@cache
def _reassigned(definition: ast.FunctionDef) -> frozenset[str]:
    """The variables that need memory. Every other one is assigned once, before all its uses."""
    stores = [n.id for n in ast.walk(definition) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    stores += [parameter.arg for parameter in definition.args.args]
    return frozenset(name for name in stores if stores.count(name) > 1)


def _record(annotation: ast.expr | None) -> type[Record] | None:
    return RECORDS.get(annotation.id) if isinstance(annotation, ast.Name) else None


def translate(function: Function, constants: Mapping[str, int], refer: Refer) -> str:
    """The signature and body of `function`, in which `constants` replace globals of the same name.

    `refer` gives an outlined routine's symbol, or its address if it was compiled before.
    """
    parameters = [f"%arg{n}" for n in range(function.__code__.co_argcount)]
    writer = _Writer(constants, refer)
    result = writer.inline(function, [_Word(name) for name in parameters])
    ending = f"llvm.return {writer.ssa(result)} : i64"
    lines = [*writer.entry, *writer.lines, ending]
    signature = ", ".join(f"{name}: i64" for name in parameters)
    return f"({signature}) -> i64 {{\n" + "\n".join(lines) + "\n}"


class _Writer:
    def __init__(self, constants: Mapping[str, int], refer: Refer) -> None:
        self.constants = constants
        self.refer = refer
        self.entry: list[str] = []
        self.lines: list[str] = []
        self.numbers: Iterator[int] = count()
        self.literals: dict[int, str] = {}

    def emit(self, text: str, into: list[str] | None = None) -> str:
        name = f"%v{next(self.numbers)}"
        (self.lines if into is None else into).append(f"{name} = {text}")
        return name

    def ssa(self, word: _Word) -> str:
        if isinstance(word.value, str):
            return word.value
        if word.value not in self.literals:
            text = f"llvm.mlir.constant({int(word.value)} : i64) : i64"
            self.literals[word.value] = self.emit(text, self.entry)
        return self.literals[word.value]

    def pointer(self, word: _Word) -> str:
        return self.emit(f"llvm.inttoptr {self.ssa(word)} : i64 to !llvm.ptr")

    def cell(self) -> str:
        return self.emit(f"llvm.alloca {self.ssa(_Word(1))} x i64 : (i64) -> !llvm.ptr", self.entry)

    def load(self, pointer: str, record: type[Record] | None) -> _Word:
        return _Word(self.emit(f"llvm.load {pointer} : !llvm.ptr -> i64"), record)

    def store(self, word: _Word, pointer: str) -> None:
        self.lines.append(f"llvm.store {self.ssa(word)}, {pointer} : i64, !llvm.ptr")

    def label(self) -> str:
        return f"^b{next(self.numbers)}"

    def jump(self, target: str, then: str) -> None:
        """End the current block, and begin the block `then`."""
        self.lines += [f"llvm.br {target}", f"{then}:"]

    def inline(self, function: Function, arguments: list[_Word]) -> _Word:
        definition = _definitions(function.__module__)[function.__name__]
        call = _Call(function.__globals__, _reassigned(definition), self.label())
        for parameter, argument in zip(definition.args.args, arguments, strict=True):
            word = _Word(argument.value, argument.record or _record(parameter.annotation))
            self.assign(ast.Name(parameter.arg), word, call)
        *body, last = definition.body
        if isinstance(last, ast.Return) and last.value:
            self.run(body, call)
            result = self.evaluate(last.value, call)
        else:
            self.run(definition.body, call)
            result = _Word(0)
        if call.returns:
            self.leave(result, call, f"{call.exit}(%r{call.exit[1:]}: i64)")
            result = _Word(f"%r{call.exit[1:]}")
        return _Word(result.value, _record(definition.returns))

    def leave(self, result: _Word, call: _Call, then: str) -> None:
        call.returns = True
        self.jump(f"{call.exit}({self.ssa(result)} : i64)", then)

    def run(self, body: list[ast.stmt], call: _Call) -> None:
        for statement in body:
            match statement:
                case ast.Expr(ast.Constant()):
                    continue
                case ast.Expr(value):
                    self.evaluate(value, call)
                case ast.Assign([target], value):
                    self.assign(target, self.evaluate(value, call), call)
                case ast.AugAssign(target, op, value):
                    self.assign(target, self.evaluate(ast.BinOp(target, op, value), call), call)
                case ast.Return(value) if value:
                    self.leave(self.evaluate(value, call), call, self.label())
                case ast.If(ast.Name(name), then, otherwise) if name in self.constants:
                    self.run(then if self.constants[name] else otherwise, call)
                case ast.If(test, then, otherwise):
                    yes, no, done = self.label(), self.label(), self.label()
                    self.branch(test, yes, no, yes, call)
                    self.run(then, call)
                    self.jump(done, no)
                    self.run(otherwise, call)
                    self.jump(done, done)
                case ast.While(test, repeated, []):
                    head, yes, done = self.label(), self.label(), self.label()
                    self.jump(head, head)
                    self.branch(test, yes, done, yes, call)
                    self.run(repeated, call)
                    self.jump(head, done)
                case _:
                    raise SyntaxError(f"not in the native subset: {ast.unparse(statement)}")

    def branch(self, test: ast.expr, yes: str, no: str, then: str, call: _Call) -> None:
        """Go to `yes` or `no`, and begin the block `then`."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                self.branch(operand, no, yes, then, call)
            case ast.BoolOp(op, values):
                for value in values[:-1]:
                    rest = self.label()
                    targets = (rest, no) if isinstance(op, ast.And) else (yes, rest)
                    self.branch(value, *targets, rest, call)
                self.branch(values[-1], yes, no, then, call)
            case _:
                self.lines += [f"llvm.cond_br {self.truth(test, call)}, {yes}, {no}", f"{then}:"]

    def truth(self, test: ast.expr, call: _Call) -> str:
        if not isinstance(test, ast.Compare):
            test = ast.Compare(test, [ast.NotEq()], [ast.Constant(0)])
        left, right = (self.ssa(self.evaluate(side, call)) for side in (test.left, *test.comparators))
        return self.emit(f'llvm.icmp "{_PREDICATES[type(test.ops[0])]}" {left}, {right} : i64')

    def assign(self, target: ast.expr, word: _Word, call: _Call) -> None:
        if isinstance(target, ast.Name) and target.id not in call.reassigned:
            call.fixed[target.id] = word
        elif isinstance(target, ast.Name):
            if target.id not in call.cells:
                call.cells[target.id] = _Word(self.cell(), word.record)
            self.store(word, str(call.cells[target.id].value))
        else:
            assert isinstance(target, ast.Attribute)
            self.store(word, self.field(self.evaluate(target.value, call), target.attr))

    def field(self, owner: _Word, name: str) -> str:
        assert owner.record, f"the owner of {name} is no record"
        base, offset = self.pointer(owner), owner.record.OFFSETS[name]
        return self.emit(f"llvm.getelementptr {base}[{offset}] : (!llvm.ptr) -> !llvm.ptr, i8")

    def arithmetic(self, op: type, left: _Word, right: _Word) -> _Word:
        name, fold = _ARITHMETIC[op]
        if isinstance(left.value, int) and isinstance(right.value, int):
            return _Word(fold(left.value, right.value))
        return _Word(self.emit(f"llvm.{name} {self.ssa(left)}, {self.ssa(right)} : i64"))

    def evaluate(self, expression: ast.expr, call: _Call) -> _Word:
        match expression:
            case ast.Constant(int(value)):
                return _Word(value)
            case ast.Name(name) if name in call.fixed:
                return call.fixed[name]
            case ast.Name(name) if name in call.cells:
                return self.load(str(call.cells[name].value), call.cells[name].record)
            case ast.Name(name):
                return _Word(int(self.constants[name] if name in self.constants else call.names[name]))
            case ast.Attribute(ast.Name(name), member) if isinstance(call.names.get(name), type):
                return _Word(int(getattr(call.names[name], member)))
            case ast.Attribute(value, member):
                owner = self.evaluate(value, call)
                assert owner.record, f"the owner of {member} is no record"
                if member in ("address", "SIZE"):
                    return _Word(owner.value if member == "address" else owner.record.SIZE)
                return self.load(self.field(owner, member), RECORDS.get(owner.record.FIELDS[member]))
            case ast.BinOp(left, op, right):
                return self.arithmetic(type(op), self.evaluate(left, call), self.evaluate(right, call))
            case ast.UnaryOp(ast.Invert(), operand):
                return self.arithmetic(ast.BitXor, self.evaluate(operand, call), _Word(-1))
            case ast.Call(ast.Name(name), arguments, []):
                words = [self.evaluate(argument, call) for argument in arguments]
                if name in ("min", "max"):
                    operands = ", ".join(map(self.ssa, words))
                    return _Word(self.emit(f"llvm.intr.s{name}({operands}) : (i64, i64) -> i64"))
                return self.apply(call.names[name], words)
        raise SyntaxError(f"not in the native subset: {ast.unparse(expression)}")

    def apply(self, callee: Any, arguments: list[_Word]) -> _Word:
        if isinstance(callee, type):
            return _Word(arguments[0].value, callee)
        if isinstance(callee, Primitive):
            return self.expand(callee, arguments)
        if not hasattr(callee, "outlined"):
            return self.inline(callee, arguments)
        if isinstance(found := self.refer(callee), int):
            target = self.pointer(_Word(found))
        else:
            target = self.emit(f"llvm.mlir.addressof {found} : !llvm.ptr")
        operands = ", ".join(map(self.ssa, arguments))
        types = ", ".join(["i64"] * len(arguments))
        return _Word(self.emit(f"llvm.call {target}({operands}) : !llvm.ptr, ({types}) -> i64"))

    def expand(self, primitive: Primitive, arguments: list[_Word]) -> _Word:
        forms: dict[str, str | int] = {}
        for n, word in enumerate(arguments):
            if f"{{p{n}}}" in primitive.text:
                forms[f"p{n}"] = self.pointer(word)
            if isinstance(word.value, int):
                forms[f"n{n}"], forms[f"bits{n}"] = word.value, 8 * word.value
        prefix = f"%p{next(self.numbers)}"
        self.lines.append(primitive.text.format(*map(self.ssa, arguments), **forms).replace("$", prefix))
        if primitive.ends_block:
            self.lines.append(f"{self.label()}:")
        return _Word(f"{prefix}r")
