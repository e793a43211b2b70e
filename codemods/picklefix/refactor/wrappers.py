"""A cache or another wrapper around a function is saved as the function, and made again."""

from __future__ import annotations

import ast

from picklefix.analysis.flow.model import Sink, State
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.project.symbols import functions_of
from picklefix.analysis.syntax.arguments import has_unpacking
from picklefix.analysis.syntax.scopes import Scope
from picklefix.analysis.values.mutation import Mutation
from picklefix.model.findings import Fix
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import hazard
from picklefix.refactor.methods.planner import NewCode

BY_HAND = "Leave it out in `__getstate__`, and wrap the function anew in `__setstate__`."
CACHES = ("functools.lru_cache", "functools.lru_cache()", "functools.cache")
RECOMPUTED = "its cache is not saved, so a loaded object computes each entry again"
_CALLS_AND_COPIES = """

    def __call__(self, /, *args: <Any>, **kwargs: <Any>) -> <Any>:
        return self._wrapper(*args, **kwargs)

    def __deepcopy__(self, memo: <Any>) -> <Any>:
        return self

    def __reduce__(self) -> <Any>:
        return self._remake, ()
"""
_CACHED = '''
class {name}:
    """A cache cannot be pickled, so this one is saved as its function, and loads empty."""

    def __init__(self, function: <Any>, /, *args: <Any>, **options: <Any>) -> None:
        self._wrapper = <functools.lru_cache>(*args, **options)(function)
        self._remake = <functools.partial>(type(self), function, *args, **options)
        self.cache_info, self.cache_clear = self._wrapper.cache_info, self._wrapper.cache_clear'''
_WRAPPED = '''
class {name}:
    """A wrapper cannot be pickled, so this saves the function, and wraps it again on loading."""

    def __init__(self, wrap: <Any>, function: <Any>, /, **options: <Any>) -> None:
        self._wrapper = wrap(function, **options)
        self._remake = <functools.partial>(type(self), wrap, function, **options)'''
_TELLING = (
    Sink.NAME_READ,
    Sink.INSPECTED,
    Sink.SIGNATURE_READ,
    Sink.BOUND,
    Sink.CLASS_ATTRIBUTE,
    Sink.ATTRIBUTE_SET,
    Sink.DECORATES,
)


def plan_stored_wrapper(check: Check, call: ast.Call) -> Fix:
    """For `self.load = lru_cache(8)(self._load)` and `self.step = torch.compile(self._step)`."""
    program, source = check.program, check.module.source
    values = program.definitions.origins(call.args[0], depth=1).in_full()
    if has_unpacking(call) or len(call.args) > 1:
        raise NoFix("it is not made by a plain call", BY_HAND)
    require_only_called(check, start_at(call))
    code, function = NewCode(check, call), source(call.args[0])
    if program.names(call.func)[0] in CACHES:
        for scope in functions_of(values):
            require_pure(check, scope)
        wrapped, risk = cached(check, code, call.func, function), RECOMPUTED
    else:
        name = code.add_template("_Rewrapped", _WRAPPED + _CALLS_AND_COPIES)
        parts = [source(call.func), function, *map(ast.unparse, call.keywords)]
        wrapped, risk = f"{name}({', '.join(parts)})", ""
        if route := hazard(check, [start_at(call)], [Sink.SCRIPTED]):
            risk = f"the object is {route.event.note} at {check.where(route.event.node)}"
    code.replace(call, wrapped)
    return Fix("Save the function, and wrap it again on loading.", risk, code.changes)


def cached(check: Check, code: NewCode, cache: ast.expr, function: str) -> str:
    """The code that stands for `cache(function)`, where `cache` is spelled as a decorator."""
    name = code.add_template("_Cached", _CACHED + _CALLS_AND_COPIES)
    names = check.program.names(cache)
    options = ["maxsize=None"] if names == ["functools.cache"] else []
    if isinstance(cache, ast.Call):
        options = [ast.unparse(part) for part in (*cache.args, *cache.keywords)]
    elif names[0].endswith("()"):
        raise NoFix("its size is given elsewhere", BY_HAND)
    return f"{name}({', '.join([function, *options])})"


def require_only_called(check: Check, start: State) -> None:
    uses = check.program.flow.uses(start).in_full()
    reads = [
        e
        for e in uses.get(Sink.ATTRIBUTE_READ, ())
        if e.attribute not in ("cache_info", "cache_clear")
    ]
    for event in [*reads, *(event for sink in _TELLING for event in uses.get(sink, ()))]:
        raise NoFix(f"the code at {check.where(event.node)} needs the real wrapper", BY_HAND)


def require_pure(check: Check, function: Scope) -> None:
    """If a call changes its object, the cache is what keeps that from happening twice."""
    if function.owner_class and (change := Mutation(check.program).made_by(function)):
        raise NoFix(
            f"the cached function makes a change at {check.where(change)}, and would make it again",
            "Keep the results in a dict, which is saved with the object.",
        )
