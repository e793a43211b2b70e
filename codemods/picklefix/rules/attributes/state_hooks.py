"""Gives a class `__getstate__` and `__setstate__`, or adds to the ones that it has."""

from __future__ import annotations

import ast
import textwrap

from picklefix.analysis.project.class_summary import ClassSummary
from picklefix.analysis.project.classes import definition_of
from picklefix.analysis.project.symbols import Class, is_uncertain
from picklefix.analysis.syntax.nodes import (
    Def,
    assigned_value,
    dotted,
    last_name,
    positional_parameters,
)
from picklefix.analysis.syntax.scopes import Scope, methods_of, variable_of
from picklefix.analysis.values.kinds import unpicklable_kind
from picklefix.refactor import replacing
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.methods.planner import NewCode

BY_HAND = "Leave it out in `__getstate__`, and make it anew in `__setstate__`."
_GET = """
def __getstate__(self) -> dict[str, <Any>]:
    state = {start}
{lines}
    return state
"""
_SET = """
def __setstate__(self, state: dict[str, <Any>]) -> None:
    {start}
{lines}
"""
_COPY = """
def __copy__(self) -> <Any>:
    # A shallow copy goes on sharing what `__getstate__` leaves out.
    twin = object.__new__(type(self))
    twin.__dict__.update(self.__dict__)
    return twin
"""
_STATE_HOOKS = ("__getstate__", "__setstate__")


def add_state_hooks(
    check: Check, code: NewCode, cls: Scope, saving: str, loading: str = "", *, shares: bool
) -> str:
    """`saving` edits the dict `state`; `loading` runs once that is restored. Gives the risk.

    `shares`: a shallow copy, which goes through both methods, must keep what they would replace.
    """
    _require_plain_family(check, cls)
    summary = check.program.classes.summary(cls)
    methods = []
    for name, template, lines in (("__getstate__", _GET, saving), ("__setstate__", _SET, loading)):
        lines = code.spelled(textwrap.dedent(lines).strip("\n"))
        if lines and (own := methods_of(cls, name)):
            _extend(check, code, own[-1], lines)
        elif lines:
            start = _start(check, summary, name)
            methods.append(code.spelled(template).format(start=start, lines=_indented(lines)))
    risk = ""
    if shares and "__copy__" not in summary.hooks:
        if _copies_plainly(summary):
            methods.append(code.spelled(_COPY))
        elif check.program.project.uses_name("copy", r"(?:copy\.|[^.\w])%s\("):
            risk = "a shallow copy would open its own instead of sharing it"
    if methods:
        code.add_methods(definition_of(cls), "".join(methods))
    return risk


def _copies_plainly(summary: ClassSummary) -> bool:
    """It has no hooks, or only those that save a module by its name and give the same one back."""
    saver = summary.hooks.get("__getstate__")
    if not saver or not isinstance(saver.node, Def):
        return "__setstate__" not in summary.hooks
    steps = [ast.unparse(step) for step in saver.node.body[1:-1]]
    return bool(steps) and all(
        step.startswith("module = ") or "ismodule(" in step for step in steps
    )


def _indented(lines: str) -> str:
    return textwrap.indent(lines, "    ")


def _require_plain_family(check: Check, cls: Scope) -> None:
    """Every instance must keep its state in `__dict__`, and come through the new methods."""
    program, known = check.program, check.program.known
    own = program.classes.lineage(cls)
    if cls.module is not check.module:
        raise NoFix(f"it is kept by `{cls.name}`, a class of another file", BY_HAND)
    for other in program.references.family(cls).in_full():
        lineage, summary = program.classes.lineage(other), program.classes.summary(other)
        is_heir = other is not cls and cls in lineage.members
        keywords = (
            k.arg for d in definition_of(other).decorator_list for k in getattr(d, "keywords", ())
        )
        if "__slots__" in other.variables or not {"slots", "frozen"}.isdisjoint(keywords):
            raise NoFix(f"`{other.name}` has slots, or is frozen", BY_HAND)
        hooked = [base for base in lineage.external if not known.plain_state.get(base)]
        unknown = [b for b in hooked if not known.hooked_state.get(b) or b not in own.external]
        bases = (v for base in definition_of(other).bases for v in program.values(base))
        if unknown or is_uncertain(tuple(bases) or (Class(cls),)):
            raise NoFix(f"a base of `{other.name}` may be pickled in a way of its own", BY_HAND)
        for name, hook in summary.hooks.items():
            is_bypassing = name in _STATE_HOOKS and hook.owner_class not in own.members
            if name.startswith("__reduce") or (is_bypassing and not (is_heir and _calls_up(hook))):
                raise NoFix(f"`{name}` at {check.where(hook.node)} would bypass it", BY_HAND)


def _calls_up(hook: Scope) -> bool:
    return any(last_name(node) == hook.name for node in ast.walk(hook.node))


def _start(check: Check, summary: ClassSummary, name: str) -> str:
    """The first line of a new method. Before Python 3.11, `object` has neither."""
    program, cls = check.program, summary.scope
    lineage = program.classes.lineage(cls)
    if inherited := summary.hooks.get(name):
        if name == "__getstate__" and not _returned_dict(inherited, fresh=False):
            raise NoFix(
                f"the state that is made at {check.where(inherited.node)} may be no dict", BY_HAND
            )
    elif not any(map(program.known.hooked_state.get, lineage.external)):
        for base in lineage.classes[1:]:
            _require_nothing_to_leave_out(check, base)
        return "self.__dict__.copy()" if name == "__getstate__" else "self.__dict__.update(state)"
    elif name == "__getstate__" and _may_lack_getstate(check, lineage.external):
        return 'dict(getattr(super(), "__getstate__", self.__dict__.copy)())'
    return (
        "dict(super().__getstate__())" if name == "__getstate__" else "super().__setstate__(state)"
    )


def _may_lack_getstate(check: Check, bases: tuple[str, ...]) -> bool:
    """In a release of their library that the project allows, on a Python where `object` does."""
    versions, table = check.versions, check.program.known.getstate_since
    needed = (entry for base in bases for entry in table.get(base))
    is_old = any(versions.may_be_older(package, release) for package, release in needed)
    return is_old and versions.oldest_python < (3, 11)


def _require_nothing_to_leave_out(check: Check, base: Scope) -> None:
    """The methods that it is to get would be bypassed."""
    summary = check.program.classes.summary(base)
    for field in (field for field in summary.fields if summary.saves(field.name)):
        if any(unpicklable_kind(check.program, value) for value in field.values):
            reason = f"its base keeps `{field.name}`, which cannot be pickled either"
            raise NoFix(reason, "Deal with that one first.")


def _returned_dict(hook: Scope, *, fresh: bool) -> ast.Return | None:
    """Its only `return`, if that gives a copy of the instance's attributes."""
    assert isinstance(hook.node, Def)
    last = hook.node.body[-1]
    if not isinstance(last, ast.Return) or hook.returns != [last.value]:
        return None
    bindings = variable_of(last.value).bindings if isinstance(last.value, ast.Name) else []
    made = assigned_value(bindings[0]) if len(bindings) == 1 else last.value
    is_copy = isinstance(made, ast.Dict | ast.DictComp) or last_name(made or last) in (
        "copy",
        "dict",
    )
    if fresh:
        return last if is_copy and dotted(last.value or last) == "state" else None
    return last if is_copy or last_name(made or last) in ("__dict__", "__getstate__") else None


def _extend(check: Check, code: NewCode, hook: Scope, lines: str) -> None:
    node = hook.node
    assert isinstance(node, Def)
    if set(map(ast.unparse, ast.parse(lines).body)) <= set(map(ast.unparse, node.body)):
        raise NoFix(f"its `{hook.name}` sees to that already, and it is kept elsewhere", BY_HAND)
    names = [parameter.arg for parameter in positional_parameters(node)]
    place: ast.stmt | None
    if hook.name == "__getstate__":
        place = _returned_dict(hook, fresh=True) if names == ["self"] else None
    else:
        restoring = (s for s in node.body if _restores(s))
        place = next(restoring, None) if names == ["self", "state"] else None
    if not place or not replacing.has_own_lines(check, place):
        raise NoFix(f"its `{hook.name}` is not of a form that can be added to", BY_HAND)
    code.add_statements(place, lines, after=hook.name == "__setstate__")


def _restores(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(_, "update" | "__setstate__"), [ast.Name("state")])):
            return True
    return False
