"""Plans new methods and helpers, with their imports, in the manner of the file that gets them."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Callable
from itertools import count

from picklefix.analysis.syntax.nodes import Def, parent
from picklefix.analysis.syntax.scopes import inner_scope
from picklefix.model.plans import (
    AddHelper,
    AddMethod,
    AddStatements,
    Change,
    Import,
    ReplaceExpression,
    Span,
)
from picklefix.refactor import placement, replacing
from picklefix.refactor.annotating.evaluated import has_builtin_generics
from picklefix.refactor.context import Check
from picklefix.refactor.imports import imported_module, imported_name
from picklefix.refactor.methods.annotations import quoted_generics, without_annotations

_TYPE_ARGUMENT_OF_A_BASE = re.compile(r"\[[\w.]+\](?=\):)")
_ANNOTATED_DEF = re.compile(r"\) *-> *\S[^\n]*:")


class NewCode:
    """Collects the changes of one fix.

        code = NewCode(check, cls.node)
        Any = code.imported("typing.Any")
        code.add_methods(cls.node, f"def get_config(self) -> dict[str, {Any}]: ...")
        return Fix(description, risk, code.changes)

    Write the code with annotations, four spaces, double quotes, and each statement on one line. It
    is given the file's indentation, quotes and line length, and keeps its annotations only in a
    file that has some. An import that is then unused is not added.
    """

    def __init__(self, check: Check, site: ast.AST) -> None:
        self._check = check
        self._site = site
        self._before = placement.placement(check, site)
        self._changes: list[Change] = []
        self._imports: dict[str, list[Import]] = {}
        self._written: list[str] = []

    @property
    def is_typed(self) -> bool:
        return bool(self._check.module.search(_ANNOTATED_DEF))

    @property
    def changes(self) -> tuple[Change, ...]:
        words = set(re.findall(r"\w+", " ".join(self._written)))
        imports = (i for name, needed in self._imports.items() if name in words for i in needed)
        return (*imports, *self._changes)

    def imported(self, dotted_name: str) -> str:
        """How to spell something like `typing.Any`."""
        module, _, name = dotted_name.rpartition(".")
        spelled, imports = imported_name(self._check, self._site, module, name, self._before)
        self._imports[spelled] = imports
        return spelled

    def needed(self, dotted_name: str) -> str:
        """As `imported`, for code that another change writes."""
        return self.written(self.imported(dotted_name))

    def written(self, code: str) -> str:
        """For code that another change writes."""
        self._written.append(code)
        return code

    def spelled(self, template: str) -> str:
        """The code, with each name in angle brackets imported: `<functools.partial>(f, x)`."""
        template = template.replace("<Any>", "<typing.Any>")
        return re.sub(r"<(\w+)\.(\w+)>", lambda found: self._member(*found.groups()), template)

    def _member(self, module: str, name: str) -> str:
        """With its module, as in `os.path`, unless it is a name that people import."""
        # Asking for no real member keeps `from os import path` from being used, and then hidden.
        found = imported_module(self._check, self._site, module, "_", self._before)
        if module in ("functools", "typing") or not found:
            return self.imported(f"{module}.{name}")
        spelled = found[0].removesuffix("._")
        self._imports[spelled] = found[1]
        return f"{spelled}.{name}"

    def add_template(self, wish: str, template: str, **parts: str) -> str:
        """As `add_helper`, for code with `{name}`, other parts in braces, and names to import."""
        code = self.spelled(template)
        return self.add_helper(wish, lambda name: code.format(name=name, **parts))

    def lines(self, code: str) -> tuple[str, ...]:
        """For a change that the caller plans."""
        return tuple(self._fitted(code).split("\n"))

    def replace(self, node: ast.expr, code: str) -> None:
        self._written.append(code)
        self._changes.append(replacing.replacement(self._check, node, code))

    def retype(self, statement: ast.AnnAssign, name: str) -> None:
        span = self._check.module.span(statement.annotation, within=statement)
        self._changes.append(ReplaceExpression(span, name))

    def add_methods(self, cls: ast.ClassDef, code: str, after: ast.stmt | None = None) -> None:
        """At the end of the class, or after one of its statements. Call it once for a class."""
        module = self._check.module
        module.load_members(cls)
        first, last = cls.body[0], after or cls.body[-1]
        is_placeholder = len(cls.body) == 1 and _does_nothing(first)
        start = replacing.statement_start(self._check, first)
        place = Span(start, module.span(last).end)
        lines = tuple(self._fitted(code).split("\n"))
        self._changes.append(AddMethod(module.span(cls), place, lines, is_placeholder))

    def add_statements(self, beside: ast.stmt, code: str, *, after: bool = False) -> None:
        """Before or after a statement that has its lines to itself."""
        lines = tuple(self._fitted(code).split("\n"))
        self._changes.append(AddStatements(replacing.whole_span(self._check, beside), lines, after))

    def start_with(self, function: Def, code: str) -> None:
        """Puts statements first in a function, below its docstring."""
        module, first = self._check.module, function.body[0]
        start = replacing.statement_start(self._check, first)
        if module.text[module.line_start(start) : start].strip():
            lines = tuple(self._fitted(code).split("\n"))
            header = module.span(function)
            self._changes.append(AddStatements(module.span(first), lines, header=header))
        else:
            self.add_statements(first, code, after=replacing.must_come_first(first))

    def add_helper(self, wish: str, write: Callable[[str], str]) -> str:
        """A module-level class or function, written once in a file. `write` is given its name."""
        check = self._check
        for name in (f"{wish}{number if number > 1 else ''}" for number in count(1)):
            code = self._fitted(write(name), is_written=False)
            if self._is_there(name, code):
                return name
            is_free = check.namer.is_unspelled(name)
            # Two fixes of one pass may ask for the same helper, or for two of the same name.
            if is_free and check.once(("helper", name), code.__str__) == code:
                break
        self._written.append(code)
        self._changes.append(AddHelper(self._before, tuple(code.split("\n"))))
        return check.namer.take(name)

    def has_helper(self, name: str, code: str) -> bool:
        return self._is_there(name, self._fitted(code, is_written=False))

    def _is_there(self, name: str, code: str) -> bool:
        """Whether an earlier run wrote the helper, above the place where it is now needed."""
        module = self._check.module
        bindings = module.scope.declare(name).bindings
        if len(bindings) != 1 or not isinstance(found := bindings[0], Def | ast.ClassDef):
            return False
        if not isinstance(parent(found), ast.Module):
            return False
        inner_scope(found)
        wanted = next(s for s in ast.parse(code).body if getattr(s, "name", "") == name)
        start, end = replacing.whole_span(self._check, found)
        return end <= self._before and _shape(module.text[start:end]) == _shape(ast.unparse(wanted))

    def _fitted(self, code: str, *, is_written: bool = True) -> str:
        module, code = self._check.module, textwrap.dedent(code).strip("\n").rstrip()
        if not self.is_typed:
            code = without_annotations(code)
        elif not module.lazy_annotations and not has_builtin_generics(self._check):
            code = quoted_generics(code)
        if is_written:
            self._written.append(code)
        return code


def _does_nothing(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass():
            return True
        case ast.Expr(value=ast.Constant(value=value)):
            return value is ...
    return False


def _shape(code: str) -> str:
    try:
        plain = _TYPE_ARGUMENT_OF_A_BASE.sub("", ast.unparse(ast.parse(code)))
        return ast.dump(ast.parse(without_annotations(plain)))
    except SyntaxError:  # newer than this interpreter, and so not written by it
        return ""
