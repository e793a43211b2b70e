"""A cache or another wrapper around a function is saved as the function, and made again."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from picklefix.analysis.flow.model import Sink, State
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.project.symbols import functions_of
from picklefix.analysis.syntax.arguments import has_unpacking
from picklefix.analysis.values.mutation import Mutation
from picklefix.model.findings import Fix
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import hazard
from picklefix.refactor.methods.planner import NewCode

BY_HAND = "Leave it out in `__getstate__`, and wrap the function anew in `__setstate__`."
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
        self.cache_info = self._wrapper.cache_info
        self.cache_clear = self._wrapper.cache_clear'''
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
    program = check.program
    if has_unpacking(call) or len(call.args) > 1:
        raise NoFix("it is not made by a plain call", BY_HAND)
    require_only_called(check, start_at(call))
    code, risk = NewCode(check, call), ""
    if is_cache(check, call.func):
        functions = functions_of(program.definitions.origins(call.args[0], depth=1).in_full())
        for method in (function for function in functions if function.owner_class):
            require_unchanged(check, Mutation(program).made_by(method))
        risk = RECOMPUTED
    elif route := hazard(check, [start_at(call)], [Sink.SCRIPTED]):
        risk = f"the object is {route.event.note} at {check.where(route.event.node)}"
    function = check.module.source(call.args[0])
    code.replace(call, rewrapped(check, code, call.func, function, call.keywords))
    return Fix("Save the function, and wrap it again on loading.", risk, code.changes)


def is_cache(check: Check, wrap: ast.expr) -> bool:
    return any(name.startswith("functools.") for name in check.program.names(wrap))


def rewrapped(
    check: Check, code: NewCode, wrap: ast.expr, function: str, options: Sequence[ast.AST] = ()
) -> str:
    """The code that stands for `wrap(function)`, where `wrap` is spelled as a decorator is."""
    name = check.program.names(wrap)[0]
    is_object = name.endswith("()") and check.program.known.modes.get(name.removesuffix("()"))
    if isinstance(wrap, ast.Call) and not is_object:  # it gives a closure, so its options are kept
        options, wrap = [*wrap.args, *wrap.keywords], wrap.func
    elif name.endswith("()") and not is_object:
        raise NoFix("its options are given elsewhere", BY_HAND)
    given = [function, *(_spelled(check, option) for option in options)]
    if is_cache(check, wrap):
        helper = code.add_template("_Cached", _CACHED + _CALLS_AND_COPIES)
        given += ["maxsize=None"] if name == "functools.cache" else []
    else:
        helper = code.add_template("_Rewrapped", _WRAPPED + _CALLS_AND_COPIES)
        given.insert(0, check.module.source(wrap))
    return f"{helper}({', '.join(given)})"


def _spelled(check: Check, option: ast.AST) -> str:
    """As its author wrote it, if that is on one line."""
    source = check.module.source(option)
    return ast.unparse(option) if "\n" in source else source


def require_only_called(check: Check, start: State) -> None:
    uses = check.program.flow.uses(start).in_full()
    reads = [
        e
        for e in uses.get(Sink.ATTRIBUTE_READ, ())
        if e.attribute not in ("cache_info", "cache_clear")
    ]
    for event in [*reads, *(event for sink in _TELLING for event in uses.get(sink, ()))]:
        if event.node is start.subject:  # `self.load = cache(self.load)` wraps the method
            continue
        raise NoFix(f"the code at {check.where(event.node)} needs the real wrapper", BY_HAND)


def require_unchanged(check: Check, change: ast.AST | None) -> None:
    """If a call changes something, the cache is what keeps that from happening twice."""
    if change:
        raise NoFix(
            f"the cached function makes a change at {check.where(change)}, and would make it again",
            "Keep the results in a dict, which is saved with the object.",
        )
