"""Which code the tracking rules look at. Most code of a mixed project cannot concern them."""

from __future__ import annotations

import ast
import re
from functools import partial

from picklefix.analysis.lazy.outline import Section
from picklefix.analysis.lazy.units import Unit
from picklefix.analysis.project.annotations import named_values
from picklefix.analysis.project.symbols import Class, external_names
from picklefix.analysis.syntax.nodes import Def, top_statement
from picklefix.analysis.syntax.scopes import inner_scope
from picklefix.refactor.context import Check
from picklefix.rules.text_search import imports_keras, section_at
from picklefix.rules.tracking.owners import base_tracker, tracker

_WORDS = ("tensorflow", "keras", "tf_keras")
_OTHERS = ("torch", "jax", "flax")
_OTHER_FRAMEWORK = re.compile(rf"(?m)^(?:import|from) +(?:{'|'.join(_OTHERS)})\b")
_TENSORFLOW_IMPORT = re.compile(r"(?:from|import)\b[\w, ]*\b(?:tensorflow|keras|tf_keras)\b")
_BASES = re.compile(r"class +\w+\s*\(([^)]*)")


def imports_tensorflow(check: Check) -> bool:
    """In a file of PyTorch or JAX code, an import inside a function only converts weights."""

    def compute() -> bool:
        if not check.mentions(*_WORDS):
            return False
        if _imports_other_framework(check):
            return imports_keras(check.module)
        return bool(check.module.search(_TENSORFLOW_IMPORT))

    return check.once("imports tensorflow", compute)


def _imports_other_framework(check: Check) -> bool:
    def compute() -> bool:
        return check.mentions(*_OTHERS) and bool(check.module.search(_OTHER_FRAMEWORK))

    return check.once("imports another framework", compute)


def may_track(check: Check) -> bool:
    if imports_tensorflow(check):
        return True
    in_project = any(map(check.program.project.uses_name, _WORDS))
    return in_project and not _imports_other_framework(check)


def may_have_tracking_class(check: Check) -> bool:
    return may_track(check) and (imports_tensorflow(check) or bool(check.module.search(_BASES)))


def _is_used_with_tensorflow(check: Check, function: str) -> bool:
    mentioning = check.program.project.paths_matching
    users = set(mentioning(function))
    if any(not users.isdisjoint(mentioning(word)) for word in _WORDS):
        return True
    classes = (node for node in check.module.tree.body if isinstance(node, ast.ClassDef))
    return any(tracker(check, inner_scope(cls)) for cls in classes)


def relevant_units(check: Check, units: list[Unit], *, helpers: bool = False) -> list[Unit]:
    """Of a file without TensorFlow: only classes that track, and with `helpers` their functions."""
    if not may_track(check):
        return []
    if imports_tensorflow(check):
        return units
    return [unit for unit in units if _is_relevant(check, unit, helpers)]


def _is_relevant(check: Check, unit: Unit, helpers: bool) -> bool:
    definition = top_statement(unit.node) if unit.node else None
    if isinstance(definition, ast.ClassDef):
        return tracker(check, inner_scope(definition)) is not None
    if not helpers or not isinstance(definition, Def):
        return False
    return _is_used_with_tensorflow(check, definition.name)


def in_relevant_sections(check: Check, offsets: list[int], *, helpers: bool = False) -> list[int]:
    """What `relevant` keeps, told without parsing the definitions."""
    if not offsets or imports_tensorflow(check) or check.module.outline is None:
        return offsets

    def is_relevant(offset: int) -> bool:
        if not (section := section_at(check, offset)):
            return False
        if section.keyword != "class":
            return helpers and _is_used_with_tensorflow(check, section.name)
        return check.once(("tracks", section.start), partial(_has_tracking_base, check, section))

    return list(filter(is_relevant, offsets))


def _has_tracking_base(check: Check, section: Section) -> bool:
    header = _BASES.search(check.module.code, section.start, section.end)
    for base in re.findall(r"[\w.]+", header[1]) if header else ():
        values = named_values(check.program.resolver, base, check.module.scope)
        if any(tracker(check, value.scope) for value in values if isinstance(value, Class)):
            return True
        if any(base_tracker(check, name) for name in external_names(values)):
            return True
    return False
