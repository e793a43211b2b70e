"""Where a class that gets a metaclass could no longer be one of several bases."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.project.classes import definition_of, has_recipe
from picklefix.analysis.project.symbols import Class, External, Value
from picklefix.analysis.syntax.nodes import last_name, parent
from picklefix.refactor.context import Check
from picklefix.refactor.move_class import class_uses


def metaclass_conflicts(check: Check, node: ast.ClassDef) -> Iterator[str]:
    """Python refuses a class whose bases have metaclasses that do not extend each other."""
    for use in class_uses.class_expressions(check, node):
        heir = parent(use)
        if isinstance(heir, ast.ClassDef) and use in heir.bases:
            bases, has_own = heir.bases, _has_metaclass(heir)
        elif isinstance(heir, ast.Tuple) and last_name(parent(heir)) in ("type", "new_class"):
            bases, has_own = heir.elts, False
        else:
            continue
        others = (v for base in bases if base is not use for v in check.program.values(base))
        if has_own or any(_may_have_metaclass(check, other) for other in others):
            yield f"its new metaclass may conflict with that of the class at {check.where(heir)}"


def _has_metaclass(node: ast.ClassDef) -> bool:
    return bool(node.keywords) and not has_recipe(node)


def _may_have_metaclass(check: Check, base: Value) -> bool:
    program = check.program
    if isinstance(base, External):
        return not base.name.startswith(("builtins.", "torch.nn.", "sklearn.base."))
    if isinstance(base, Class):
        owners = map(definition_of, program.classes.lineage(base.scope).classes)
        if base.scope.is_local or any(node.keywords for node in owners):
            return True
        parents = (
            b for c in program.classes.lineage(base.scope).classes for b in definition_of(c).bases
        )
        return any(
            _may_have_metaclass(check, v)
            for b in parents
            for v in program.values(b)
            if not isinstance(v, Class)
        )
    uses = program.project.uses_name
    return uses("metaclass", r"%s *= *(?!_remade)") or any(
        map(uses, ("ABC", "ABCMeta", "Protocol", "IterableDataset"))
    )
