"""Names for new definitions. Users' pickles will refer to them, so they come from the context."""

from __future__ import annotations

import ast
import builtins
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property
from itertools import chain, count

from picklefix.analysis.program import Program
from picklefix.analysis.project.imports import exports
from picklefix.analysis.project.symbols import external_names
from picklefix.analysis.syntax.captures import captures_of
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import Closure, Def, all_parameters
from picklefix.analysis.syntax.scopes import inner_scope
from picklefix.analysis.syntax.shapes import shape_of
from picklefix.refactor.naming import wishes
from picklefix.refactor.naming.actions import idiom
from picklefix.refactor.naming.hints import role_of


class Namer:
    def __init__(self, program: Program, module: Module) -> None:
        self._program = program
        self._module = module
        self._given: set[str] = set()
        self._searched: set[str] = set()
        self._numbers: dict[str, count[int]] = {}

    @cached_property
    def _words(self) -> frozenset[str]:
        """As the compiler reads them."""
        return frozenset(unicodedata.normalize("NFKC", word) for word in self._module.words)

    @cached_property
    def _lambdas(self) -> dict[Hashable, list[ast.Lambda]]:
        found = defaultdict(list)
        for unit in self._module.units_mentioning("lambda"):
            for node in unit.nodes(ast.Lambda):
                found[_loose_shape(node)].append(node)
        return found

    @cached_property
    def _has_a_bare_identity(self) -> bool:
        return any(_is_identity(first) and _is_bare(first) for first, *_ in self._lambdas.values())

    @cached_property
    def _star_importers(self) -> list[Module]:
        """The modules that get this one's public names, directly or through each other."""
        modules = [self._module]
        for module in modules:
            modules += [m for m in self._program.imports.star_importers(module) if m not in modules]
        return modules[1:]

    def _is_visible_elsewhere(self, name: str) -> bool:
        """Star imports, in either direction, bring names that the file does not spell."""
        if not self._program.imports.is_named_elsewhere(self._module, name):
            return False
        visible = self._program.imports.visible(self._module, name)
        if any(variable.scope.module is not self._module for variable in visible):
            return True
        importers = self._star_importers if exports(self._module, name) else []
        return any(self._has_other_use(importer, name) for importer in importers)

    def _has_other_use(self, module: Module, name: str) -> bool:
        if name not in module.words:
            return False
        variable = module.scope.declare(name)
        meanings = external_names(self._program.resolver.of_variable(variable))
        return bool(variable.bindings or variable.reads) and [*meanings] != [f"functools.{name}"]

    def is_free(self, name: str) -> bool:
        """Whether a new global of that name would disturb nothing."""
        variable = self._module.scope.declare(name)
        if name in self._given or variable.bindings or variable.reads or hasattr(builtins, name):
            return False
        return not self._is_read_in_a_class(name) and not self._is_visible_elsewhere(name)

    def _is_read_in_a_class(self, name: str) -> bool:
        """A class body that has not bound its own variable yet reads the global of that name."""
        if name not in self._searched:
            self._searched.add(name)
            self._module.units_mentioning(name)
        return name in self._module.read_in_classes

    def is_unspelled(self, name: str) -> bool:
        """Whether the name is free in every scope of the file."""
        return name not in self._words and not self._is_visible_elsewhere(name)

    def take(self, name: str) -> str:
        self._given.add(name)
        return name

    def fresh(self, stem: str, *, for_class: bool = False) -> str:
        name = stem = _private(stem, for_class)
        numbers = self._numbers.setdefault(stem, count(2))
        while not self.is_new(name):
            name = f"{stem}{'' if for_class else '_'}{next(numbers)}"
        return self.take(name)

    def is_new(self, name: str) -> bool:
        return name not in self._given and self.is_unspelled(name)

    def for_closure(
        self,
        node: Closure,
        *,
        for_class: bool = False,
        is_reachable: Callable[[str], bool] | None = None,
    ) -> str:
        """The first free wish. A number is the last resort.

        With `is_reachable`, it may be one that a local variable or an attribute has too.
        """
        stems = self.wishes(node)
        for name in (_private(stem, for_class) for stem in stems):
            if self.is_new(name) or (is_reachable and self._is_spare(name) and is_reachable(name)):
                return self.take(name)
        return self.fresh(stems[0], for_class=for_class)

    def _is_spare(self, name: str) -> bool:
        return self.is_free(name) and not self._module.contains(f'"{name}"', f"'{name}'")

    def wishes(self, node: Closure) -> list[str]:
        """Names for the function, without the underscore, the best first."""
        if isinstance(node, Def):
            is_shared = self._shapes_named(node)[_loose_shape(node)] > 1
            found = wishes.for_def(
                self._program, node, has_namesakes=self.has_namesakes(node), is_shared=is_shared
            )
        else:
            found = wishes.for_lambda(self._program, node, self._roles(node))
            if _is_identity(node) and not _is_bare(node) and self._has_a_bare_identity:
                found = chain(["first_argument"], found)
        return [stem for stem in found if stem and f"_{stem}".isidentifier()] or ["fn"]

    def equal_lambdas(self, node: ast.Lambda) -> list[ast.Lambda]:
        """Those of the file that may come to share its function, itself included."""
        return self._lambdas.get(_loose_shape(node)) or [node]

    def _roles(self, node: ast.Lambda) -> set[str]:
        equal = self.equal_lambdas(node)
        return self._program.once(
            (equal[0], "roles"), lambda: {role_of(self._program, other) for other in equal}
        )

    def has_namesakes(self, node: Def) -> bool:
        """Whether another local def has its name and a different body. Then neither keeps it."""
        return len(self._shapes_named(node)) > 1

    def _shapes_named(self, node: Def) -> Counter[Hashable]:
        def compute() -> Counter[Hashable]:
            units = self._module.units_mentioning(node.name)
            defs = (d for unit in units for d in unit.functions() if d.name == node.name)
            scopes = (scope for scope in map(inner_scope, defs) if not scope.owner_class)
            local = [s.node for s in scopes if s.is_local and isinstance(s.node, Def)]
            return Counter(map(_loose_shape, local) if len(local) > 1 else ())

        return self._program.once((self._module, node.name, "namesakes"), compute)


def _is_identity(node: ast.Lambda) -> bool:
    return idiom(node) == "identity"


def _is_bare(node: ast.Lambda) -> bool:
    """Unlike `lambda x, **options: x`, which leaves the name `identity` to it."""
    return len(all_parameters(node)) == 1


def _loose_shape(node: Closure) -> Hashable:
    captures = [capture.variable for capture in captures_of(node)]
    return len(captures), shape_of(node, captures)


def _private(stem: str, for_class: bool) -> str:
    words = stem.split("_")
    return "_" + ("".join(word[:1].upper() + word[1:] for word in words) if for_class else stem)
