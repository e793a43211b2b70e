"""From an object to its culprits: search, then name and locate each hit."""

from __future__ import annotations

import pickle
import types
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from . import loading, search
from .causes import cause_of, summary_of
from .culprits import Culprit, Explanation, display_path
from .definitions import Place, absolute, module_file, place_of_class, place_of_code
from .installs import STANDARD_LIBRARY, distribution_of, is_library
from .paths import route
from .protocol import NameLookupError, Protocol, is_bulk_data, is_script_module
from .stacks import blame, callers, doubt
from .stores import Stores, in_variables


def explain(obj: object, *, protocol: int | None = None, load: bool = False) -> Explanation:
    """Find everything in `obj` that stops `pickle.dumps(obj, protocol)`, and where it was written.

    The result is a tuple of `Culprit` that prints as a report, and is empty if `obj` pickles.
    Reducers and `__getstate__` methods run, as they would in pickle; tensor data is not copied.
    With `load`, an object that pickles is also loaded again, which does make a whole copy.
    """
    rehearsal = _Rehearsal(_Nowhere(), protocol)
    culprits = diagnose(obj, Protocol(protocol))
    if not culprits:
        try:
            rehearsal.dump(obj)
        except Exception as error:
            culprits = [blame_structure(error)]
    return Explanation(culprits or (_load_again(obj, protocol) if load else ()))


def _load_again(obj: object, version: int | None) -> list[Culprit]:
    data = pickle.dumps(obj, version)
    try:
        pickle.loads(data)
    except Exception as error:
        whole = Culprit("", "load", "the object as a whole", f"Loading gives {summary_of(error)}")
        fault = next(iter(loading.faults(error, data)), loading.Fault(whole))
    else:
        return []

    class Finder(Protocol):
        def reduce(self, obj: Any) -> tuple[Any, ...]:
            if fault.concerns(obj):
                raise pickle.UnpicklingError
            return super().reduce(obj)

    paths = [
        "".join(step.text for step in route(h.node)) for h in search.search(obj, Finder(version))
    ]
    return [replace(fault.culprit, path=path) for path in dict.fromkeys(paths or [""])]


class _Nowhere:
    def write(self, data: object) -> None:
        """Discard the pickle."""


class _Rehearsal(pickle.Pickler):
    """Real pickling, for what no single object is to blame for, such as depth."""

    def persistent_id(self, obj: object) -> str | None:
        return "data" if is_bulk_data(obj) else None


def blame_structure(error: Exception) -> Culprit:
    if not isinstance(error, RecursionError):
        reason = f"No single part fails, but the whole does, with {summary_of(error)}"
        return Culprit("", "structure", "the object as a whole", reason)
    reason = (
        "Pickle recurses once for each level, and ran out of stack. Flatten long chains in "
        "__getstate__, and check that no __reduce__ has the object among its own arguments."
    )
    return Culprit("", "structure", "nesting that is too deep", reason)


def diagnose(obj: object, protocol: Protocol) -> list[Culprit]:
    return locate(search.search(obj, protocol))


def locate(hits: Iterable[search.Hit], frames: Sequence[types.FrameType] = ()) -> list[Culprit]:
    """`frames` have ended. Reading a running frame's variables would keep their values alive."""
    return list(dict.fromkeys(map(_Locator(frames).culprit, hits)))


class _Locator:
    def __init__(self, ended: Sequence[types.FrameType]) -> None:
        self._frames = [frame for frame in ended if not is_library(frame.f_code.co_filename)]
        files = [absolute(frame.f_code.co_filename) for frame in (*ended, *callers())]
        own = [
            f for f in dict.fromkeys([*files, module_file("__main__")]) if f and not is_library(f)
        ]
        self._stores = Stores(own)
        self._definitions: dict[int, Place | None] = {}

    def culprit(self, hit: search.Hit) -> Culprit:
        if isinstance(hit.error, search.SearchLimitError):
            reason = (
                f"The search stopped after {search.MAX_OBJECTS:,} objects, so there may be more "
                "culprits. Either the object is that large, or a reducer makes objects without end."
            )
            return Culprit("", "structure", "too many objects to search", reason)
        obj, steps = hit.node.obj, route(hit.node)
        last = steps[-1] if steps else None
        kind, description, reason, clues = cause_of(
            obj, hit.error, instance=last is not None and not last.text
        )
        if last and last.captured_by:
            description += f", captured as {last.attribute}"
        stores = self._stores.along(steps, obj, clues)
        # A ScriptModule's class is torch's, and says nothing.
        definition = None if is_script_module(obj) else self._definition(obj)
        places = [definition] if definition else []
        if not (places and isinstance(hit.error, NameLookupError)):
            places = next(stores, []) or self._in_variable(hit.node, places)
        if places and distribution_of(places[0].file):
            own = next((first for first, *_ in stores if not is_library(first.file)), None)
            reason += (
                f" Your code keeps it through {display_path(own.file)}:{own.line}." if own else ""
            )
        path = "".join(step.text for step in steps)
        made = definition if type(obj) is types.GeneratorType else None
        reason += doubt(places, "stored it")
        return blame(
            next(iter(places), None), kind, description, reason, path=path, also=[*places[1:], made]
        )

    def _in_variable(self, node: search.Node, definition: list[Place]) -> list[Place]:
        """For what no object stores, such as a file among a task's arguments."""
        if definition and not is_library(definition[0].file):
            return definition
        holder: search.Node | None = node
        while holder and self._frames:
            if places := next(in_variables(holder.obj, self._frames), None):
                return places
            holder = holder.parent
        return definition

    def _definition(self, obj: Any) -> Place | None:
        """Where `obj`, or else its class, was written, unless that is in the standard library."""
        source = _source_of(obj)
        if id(source) not in self._definitions:
            place = place_of_class(source) if isinstance(source, type) else place_of_code(source)
            standard = place and distribution_of(place.file) == STANDARD_LIBRARY
            self._definitions[id(source)] = None if standard else place
        return self._definitions[id(source)]


def _source_of(obj: Any) -> types.CodeType | type:
    cls = type(obj)
    if cls.__name__ == "_lru_cache_wrapper":
        return _source_of(obj.__wrapped__)
    if cls is types.FunctionType or cls is types.GeneratorType:
        code: types.CodeType = obj.__code__ if cls is types.FunctionType else obj.gi_code
        return code
    return obj if issubclass(cls, type) else cls
