"""Whether the objects of a class get into a file that Keras has to load them from."""

from __future__ import annotations

import ast

from picklefix.analysis.syntax.nodes import (
    Def,
    ancestors,
    call_of,
    decorator_names,
    last_name,
    parent,
)
from picklefix.analysis.syntax.scopes import Scope, enclosing_function, enclosing_method
from picklefix.frameworks import keras_classes
from picklefix.rules.keras.classes.custom_class import CustomClass, custom_class
from picklefix.rules.keras.saving import is_script, saving
from picklefix.rules.keras.sites import is_rebuilt_on_load
from picklefix.rules.rule import Verdict


def verdict_for(cls: CustomClass) -> Verdict | None:
    check, module = cls.check, cls.scope.module
    project = saving(check)
    if not (evidence := project.evidence(module)):
        return None
    if cls.base.kind in keras_classes.COMPILED and project.loads_uncompiled:
        evidence = "possible"
    uses = [read for read in cls.reads if _may_construct(read)]
    if made := next((use for use in uses if not _is_made_anew(cls, use, set())), None):
        note = f"made here, and written into the model's config as its {cls.base.kind}"
        return Verdict(evidence, [(made, note)], cls.scope)
    if cls.name.startswith("_") or cls.scope.is_local or _is_abstract(cls):
        return None
    is_for_others = not uses and not cls.descendants and not is_script(check.program, module)
    if is_for_others or project.is_library(module):
        note = "public, so other code builds and saves models with it"
        return Verdict(
            "likely" if evidence == "certain" else evidence, [(cls.node, note)], cls.scope
        )
    return None


def _may_construct(read: ast.expr) -> bool:
    """A class that is handed on or put in a table is called somewhere."""
    above = parent(read)
    if isinstance(above, ast.Attribute):
        return above.attr.startswith("from_") and above.attr != "from_config"
    test = parent(above) if isinstance(above, ast.Tuple) else above
    is_named = last_name(test) in ("isinstance", "issubclass", "super") and not call_of(read)
    is_annotation = isinstance(above, ast.arg | Def) or getattr(above, "annotation", None) is read
    return not (is_named or is_annotation or isinstance(above, ast.ClassDef | ast.Compare))


def _is_made_anew(cls: CustomClass, node: ast.AST, seen: set[Scope]) -> bool:
    """Whether it runs only inside a layer, whose constructor a loader runs again."""
    check, method = cls.check, enclosing_method(node)
    if method and method.owner_class and is_rebuilt_on_load(check, node):
        owner = custom_class(check, method.owner_class)
        calls = (above for above in ancestors(node) if isinstance(above, ast.Call))
        is_configured = any(last_name(call) in ("compile", "__init__") for call in calls)
        return not is_configured and not (owner and owner.is_graph and owner.version.major == 2)
    function = enclosing_function(node)
    if not function or function in seen:
        return bool(function)
    callers = check.program.references.callers(function).seen
    seen.add(function)
    return bool(callers) and all(_is_made_anew(cls, caller.call, seen) for caller in callers)


def _is_abstract(cls: CustomClass) -> bool:
    methods = (cls.method(name) for name in ("call", "__call__", "result", "train_step"))
    nodes = [method.node for method in methods if method and isinstance(method.node, Def)]
    if not nodes:
        return cls.base.is_root and not cls.is_graph
    members = (cls.method(child.name) for child in cls.scope.children)
    has_gap = any("abstractmethod" in decorator_names(m.node) for m in members if m)
    return has_gap or any(
        isinstance(node.body[-1], ast.Raise) and len(node.body) < 3 for node in nodes
    )
