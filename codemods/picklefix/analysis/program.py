"""The analyses of one state of a project. Each works on demand and remembers its answers."""

from __future__ import annotations

import ast
from functools import cached_property

from picklefix.analysis.flow.search import Flow
from picklefix.analysis.limits import Answers
from picklefix.analysis.project.classes import Classes
from picklefix.analysis.project.files import Project
from picklefix.analysis.project.imports import Imports
from picklefix.analysis.project.lookup import classes_named
from picklefix.analysis.project.references import References
from picklefix.analysis.project.symbols import external_names
from picklefix.analysis.syntax.scopes import Scope
from picklefix.analysis.values.definitions import Definitions
from picklefix.analysis.values.resolve import Resolver
from picklefix.frameworks import Knowledge
from picklefix.frameworks.schema import Effect


class Program:
    def __init__(self, project: Project, known: Knowledge) -> None:
        self.project = project
        self.known = known
        self.imports = Imports(self)
        self.resolver = Resolver(self)
        self.values = self.resolver.values_in_full
        self.classes = Classes(self)
        self.references = References(self)
        self.definitions = Definitions(self)
        self.flow = Flow(self)
        self._full_names: dict[Scope, str] = {}
        self.once = Answers().once  # for a fact that many findings ask for

    def names(self, node: ast.AST) -> list[str]:
        """The names, as the framework tables spell them, that an expression may stand for."""
        return external_names(self.values(node))

    def full_name(self, scope: Scope) -> str:
        if scope not in self._full_names:
            module = self.project.dotted_name(scope.module)
            self._full_names[scope] = f"{module}.{scope.qualified_name}"
        return self._full_names[scope]

    @cached_property
    def chosen(self) -> list[Scope]:
        """The classes that the user has named as saved, to hear of nothing else."""
        return [cls for name in self.known.chosen for cls in classes_named(self, name)]

    @property
    def is_machine_learning(self) -> bool:
        return self.project.imports_any(self.known.machine_learning)

    def may_have(self, effects: Effect) -> bool:
        """If not, no search is needed to tell that nothing is copied, say, or compiled."""
        spellings, uses = self.known.spellings, self.project.uses_name
        return self.once(effects, lambda: any(all(map(uses, w)) for w in spellings(effects)))
