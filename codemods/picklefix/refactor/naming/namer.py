"""Names for new definitions. Users' pickles will refer to them, so they come from the context."""

from __future__ import annotations

import ast
import builtins
import re
import unicodedata
from collections import Counter
from functools import cached_property
from itertools import count, dropwhile

from picklefix.analysis.program import Program
from picklefix.analysis.project.imports import exports
from picklefix.analysis.project.symbols import external_names
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import Closure, Def, ancestors, is_in_body
from picklefix.analysis.syntax.scopes import scope_of
from picklefix.refactor.naming.hints import name_hint, without_verb

_LONGEST = 44
_WORDS_THAT_SAY_ENOUGH = 3


def snake_case(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.[A-Z0-9])(?=[A-Z][a-z]{2})", "_", name)
    return re.sub(r"[\W_]+", "_", words).strip("_").lower()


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
    def _defs(self) -> Counter[str]:
        return Counter(re.findall(r"def (\w+)\(", self._module.text))

    @cached_property
    def _star_importers(self) -> list[Module]:
        """The modules that get this one's public names, directly or through each other."""
        modules = [self._module]
        for module in modules:
            modules += [m for m in self._program.imports.star_importers(module) if m not in modules]
        return modules[1:]

    def _is_visible_elsewhere(self, name: str) -> bool:
        """Star imports, in either direction, bring names that the file does not spell."""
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
        if for_class:
            stem = "".join(word[:1].upper() + word[1:] for word in stem.split("_"))
        name = stem = f"_{stem}"
        numbers = self._numbers.setdefault(stem, count(2))
        while name in self._given or not self.is_unspelled(name):
            name = f"{stem}{'' if for_class else '_'}{next(numbers)}"
        return self.take(name)

    def for_closure(self, node: Closure, *, for_class: bool = False) -> str:
        """The owner, the role and the branch, as in `_attention_norm_soft`."""
        role = _words_of(node.name if isinstance(node, Def) else name_hint(self._program, node))
        owner = [] if self._is_well_named(node) else _words_of(_owner(node))
        role = list(dropwhile(owner.__contains__, role))
        role += [word for word in _words_of(_branch_label(node)) if word not in owner + role]
        if isinstance(node, ast.Lambda) and not role:
            role = ["fn"]
        # The last words of a class's name say the most.
        while len(owner) > (not role) and len("_".join(owner + role)) > _LONGEST:
            owner = list(dropwhile(lambda word: len(word) < 2, owner[1:]))
        stem = "_".join(owner + role)
        return self.fresh(stem if stem and f"_{stem}".isidentifier() else "fn", for_class=for_class)

    def _is_well_named(self, node: Closure) -> bool:
        """For a def whose own name says what it does, and is the only one in the file."""
        if not isinstance(node, Def) or len(_words_of(node.name)) < _WORDS_THAT_SAY_ENOUGH:
            return False
        name = snake_case(node.name)
        return self._defs[node.name] == 1 and self.is_unspelled(f"_{name}")


def _words_of(name: str) -> list[str]:
    return [word for word in snake_case(name).split("_") if word]


def _owner(node: Closure) -> str:
    """The top-level function or class around the node."""
    scopes = [s for s in scope_of(node).chain() if isinstance(s.node, Def | ast.ClassDef)]
    name = without_verb(snake_case(scopes[-1].name)) if scopes else ""
    return "" if name == "main" else name


def _branch_label(node: ast.AST) -> str:
    """`soft` for a closure made right under `if kind == "soft":`."""
    for above in ancestors(node):
        match above:
            case ast.If(test=ast.Compare(ops=[ast.Eq()], comparators=[ast.Constant(str(label))])):
                is_plain = label.isascii() and len(label) < 20 and not label.startswith("__")
                return label if is_plain and is_in_body(node, above) else ""
            case ast.If() | ast.FunctionDef() | ast.ClassDef():
                break
    return ""
