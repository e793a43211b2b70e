"""What module level must have before a class can be made there, at import time."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Callable

from picklefix.analysis.project.symbols import ProjectModule, external_names
from picklefix.analysis.syntax.captures import is_guarded
from picklefix.analysis.syntax.nodes import ancestors, is_within, last_name, parent
from picklefix.analysis.syntax.scopes import Variable, scope_of, variable_of
from picklefix.analysis.values.final_names import is_final, is_mocked
from picklefix.model.findings import Fix
from picklefix.model.plans import Change, InsertLines, MoveClass, ReplaceStatement, Span, Wait
from picklefix.refactor import placement, replacing
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.imports import import_line, imported_packages

PASS_TO_INIT = "Move the class to module level, and pass what it needs to `__init__`."

# Plans the move of the class that a binding makes; None if it makes no class.
Mover = Callable[[Check, ast.AST], Fix | None]


class Prerequisites:
    """Collects the imports and the other classes that have to go along with one class."""

    def __init__(self, check: Check, node: ast.AST, mover: Mover | None = None) -> None:
        self._check = check
        self._node = node
        self._mover = mover
        self.before = placement.placement(check, node)
        self.provided: set[Variable] = set()
        self.changes: list[Change] = []
        self.preamble: list[str] = []
        self.risks: list[str] = []

    def require(self, code: ast.expr) -> None:
        """Every name in `code` must mean the same at module level as it does now."""
        for name in _evaluated_names(code):
            variable = variable_of(name)
            if _belongs_to(variable, self._node):
                continue
            if not (self._is_ready(variable) or self.bring(variable) or self._import(variable)):
                raise NoFix(
                    f"the class is built from `{name.id}`, "
                    "which module level does not have at that point",
                    PASS_TO_INIT,
                )
            if self._may_be_half_imported(name):
                self.risks.append(f"`{name.id}` may be only half imported when the class is made")
            if variable.is_global and variable.bindings and is_mocked(self._check.program, name.id):
                self.risks.append(f"a test replaces `{name.id}`, and the class would not follow")
            if guard := self._guard_of(name):
                self.risks.append(
                    f"`{name.id}` would be used on import, "
                    f"without the check at {self._check.where(guard)}"
                )

    def _is_ready(self, variable: Variable) -> bool:
        if not variable.is_global:
            return False
        if not variable.bindings:
            return True  # a builtin, or from a star import
        imported = all(isinstance(binding, ast.alias) for binding in variable.bindings)
        if not imported and not is_final(self._check.program, variable):
            return False
        if self._check.program.imports.assigned_elsewhere(variable):
            return False
        return placement.is_ready_before(self._check, variable, self.before)

    def _may_be_half_imported(self, name: ast.Name) -> bool:
        """For a package around this file, and for a module that seems to import it."""
        project, own = self._check.program.project, self._check.module
        for value in self._check.program.values(name):
            source = project.source_of(value.place) if isinstance(value, ProjectModule) else None
            if source and own.path.is_relative_to(project.place_of(source)):
                return True
            if source and re.search(
                rf"(?m)^(?:from|import) .*\b{re.escape(own.path.stem)}\b", source.text
            ):
                return True
        return False

    def _guard_of(self, name: ast.Name) -> ast.stmt | None:
        """A `try`, or an `if` about a library, that may be there because the library varies."""
        libraries = self._check.program.names(name)
        if all(library.partition(".")[0] in sys.stdlib_module_names for library in libraries):
            return None
        for above in ancestors(self._node):
            if isinstance(above, ast.Try) and above.handlers:
                return above
            if isinstance(above, ast.If) and _probes(above.test, name.id):
                return above
        return None

    def bring(self, variable: Variable) -> bool:
        """If the variable is another class that has to move, moves it too."""
        if variable in self.provided:
            return True
        if not self._mover or len(variable.bindings) != 1:
            return False
        if variable.is_global and not is_guarded(variable):
            return False
        stuck = NoFix(
            f"it needs the class `{variable.name}`, which cannot simply move with it",
            "Deal with that one first.",
        )
        try:
            fix = self._mover(self._check, variable.bindings[0])
        except NoFix as refusal:
            raise stuck from refusal
        if not fix:
            return False
        if not _moves_unchanged(fix, variable.name):
            raise stuck
        if not fix.safe:
            self.risks.append(f"it needs `{variable.name}`, whose fix is unsafe")
        self.changes += fix._plan
        self.provided.add(variable)
        return True

    def _import(self, variable: Variable) -> bool:
        """If a function imports the variable, has the module import it."""
        match variable.bindings:
            case [ast.alias() as alias] if not _is_conditional(alias):
                pass
            case _:
                return False
        check = self._check
        meaning = external_names(check.program.resolver.of_binding(alias))
        if not meaning:
            return False  # one of the project's own: importing it early could close a cycle
        if not self._is_imported(alias):
            if not (variable.is_global or check.namer.is_free(variable.name)):
                return False
            self._add_import(import_line(alias), meaning[0].partition(".")[0])
        self.provided.add(variable)
        self.drop_if_unused(alias)
        return True

    def _top_imports(self) -> list[ast.Import | ast.ImportFrom]:
        module = self._check.module
        imports = (s for s in module.tree.body if isinstance(s, ast.Import | ast.ImportFrom))
        return [statement for statement in imports if module.span(statement).end <= self.before]

    def _is_imported(self, alias: ast.alias) -> bool:
        wanted = import_line(alias)
        return any(
            import_line(other) == wanted and self._is_ready(variable_of(other))
            for statement in self._top_imports()
            for other in statement.names
            if other.name != "*"
        )

    def _add_import(self, line: str, package: str) -> None:
        check, imports = self._check, self._top_imports()
        if package not in sys.stdlib_module_names | imported_packages(check, self.before):
            self.risks.append(f"`{package}` would be imported with the module, not on first use")
        if not imports or not replacing.has_own_lines(check, imports[-1]):
            self.preamble.append(line)
            return
        last = check.module.span(imports[-1])
        # Waiting keeps two fixes of one pass from adding the same line.
        whole_line = Span(last.start, check.module.line_end(last.end) + 1)
        self.changes += [Wait(whole_line), InsertLines(last, (line,), after=True)]

    def drop_if_unused(self, alias: ast.alias) -> None:
        """Removes a function's import that only the class needed."""
        statement, variable = parent(alias), variable_of(alias)
        assert isinstance(statement, ast.Import | ast.ImportFrom)
        if len(statement.names) > 1 or variable.is_global:
            return
        unused = all(is_within(read, self._node) for read in variable.reads)
        if unused and replacing.is_removable(self._check, statement):
            self.changes.append(ReplaceStatement(self._check.module.span(statement)))

    def fix(self, description: str, changes: list[Change]) -> Fix:
        risks = "; ".join(dict.fromkeys(self.risks))
        return Fix(description, risks, tuple(dict.fromkeys([*self.changes, *changes])))


def _evaluated_names(code: ast.expr) -> list[ast.Name]:
    """Without those in the bodies of lambdas, which run later."""
    names = (node for node in ast.walk(code) if isinstance(node, ast.Name))
    return [name for name in names if scope_of(name) is scope_of(code)]


def _belongs_to(variable: Variable, node: ast.AST) -> bool:
    return not variable.is_global and is_within(variable.scope.node, node)


def _probes(test: ast.expr, library: str) -> bool:
    words = {last_name(node).lower() for node in ast.walk(test)}
    return library.lower() in words or any("version" in w or "available" in w for w in words)


def _is_conditional(alias: ast.alias) -> bool:
    return isinstance(parent(parent(alias)), ast.Try | ast.ExceptHandler)


def _moves_unchanged(fix: Fix, name: str) -> bool:
    """Whether the code that uses the class can stay as it is."""
    moves = [change for change in fix._plan if isinstance(change, MoveClass)][-1:]
    return any(
        move.name == name and not (move.init_parameters or move.constructor) for move in moves
    )
