"""The analyses of one state of a project. Each works on demand and remembers its answers."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from picklefix.analysis.flow.search import Flow
from picklefix.analysis.project.classes import Classes
from picklefix.analysis.project.files import Project
from picklefix.analysis.project.imports import Imports
from picklefix.analysis.project.references import References
from picklefix.analysis.project.symbols import external_names
from picklefix.analysis.syntax.scopes import Scope
from picklefix.analysis.values.resolve import Resolver
from picklefix.frameworks import Knowledge

Result = TypeVar("Result")


class Program:
    def __init__(self, project: Project, known: Knowledge) -> None:
        self.project = project
        self.known = known
        self.imports = Imports(self)
        self.resolver = Resolver(self)
        self.values = self.resolver.values
        self.classes = Classes(self)
        self.references = References(self)
        self.flow = Flow(self)
        self._answers: dict[Hashable, Any] = {}

    def once(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """For a fact that many findings ask for."""
        if key not in self._answers:
            self._answers[key] = compute()
        return cast(Result, self._answers[key])

    def names(self, node: ast.AST) -> list[str]:
        """The names, as the framework tables spell them, that an expression may stand for."""
        return external_names(self.values(node))

    def full_name(self, scope: Scope) -> str:
        return f"{self.project.dotted_name(scope.module)}.{scope.qualified_name}"

    @property
    def is_machine_learning(self) -> bool:
        return self.project.imports_any(self.known.machine_learning)
