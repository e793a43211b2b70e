"""Why a kind of value has no fix, and what does work for it."""

from __future__ import annotations

from picklefix.analysis.values.kinds import GENERATOR, STREAM
from picklefix.refactor.context import NoFix
from picklefix.rules.attributes.culprits import CLOSURE, ITERATOR, ITERTOOL, Culprit

_LOSES_STATE = "dropping it from the pickle would lose state without a word"
_REMAKE = "Leave it out in `__getstate__`, and make it anew in `__setstate__`."
_CONNECT = "Keep the arguments, leave it out in `__getstate__`, and connect in `__setstate__`."
_RESTART = (
    "its position cannot be saved",
    "Keep what it iterates over, make the iterator on first use, and leave it out in "
    "`__getstate__`.",
)
_BEGIN = ("it could not be begun again as it was", "Begin it in a `with` block where it is used.")
_BY_KIND = {
    GENERATOR: (
        "a list would be computed at once and could be iterated twice",
        "Store a list if that is fine; else make the generator where it is used.",
    ),
    CLOSURE: (
        "it cannot be moved from here",
        "Write it at module level, or save a `state_dict()`.",
    ),
    ITERATOR: _RESTART,
    ITERTOOL: (_RESTART[0], "Keep a counter, and compute the item from that."),
    STREAM: (
        "it may be redirected by the time that the object is loaded",
        "Store `None` for the default, and look the stream up in `sys` where it is used.",
    ),
    "a lock": (
        "its copy in another process would signal or exclude nothing",
        f"To share it, use one from a `multiprocessing.Manager()`. Otherwise: {_REMAKE}",
    ),
    "a queue": (
        "its items would be lost, or go to a copy",
        f"To share it, use `multiprocessing.Manager().Queue()`. Otherwise: {_REMAKE}",
    ),
    "an LMDB transaction": _BEGIN,
    "an LMDB cursor": _BEGIN,
    "a pool": (
        "it belongs to this process",
        "Make it in a `with` block where it is used, or leave it out in `__getstate__`.",
    ),
    "a connection": ("uncommitted rows and settings would be lost", _CONNECT),
    "a database connection": ("an open transaction would be lost", _CONNECT),
    "a network client": ("its credentials and sessions belong to this process", _CONNECT),
    "a weak reference": (
        "saving its target would save more than the object owns",
        "Store the target in `__getstate__`, and refer to it weakly again in `__setstate__`.",
    ),
    "a TorchScript object": (
        "it has a file format of its own",
        "Save it with `torch.jit.save`; or keep the eager module, and compile it in "
        "`__setstate__`.",
    ),
    "a logging handler": (
        _LOSES_STATE,
        "Add it to a logger and keep that: loggers pickle by name.",
    ),
    "a read-only mapping": (_LOSES_STATE, "Store the dict, and wrap it in a property."),
    "a hash object": (_LOSES_STATE, "Store its digest, or the bytes that go into it."),
    "a memory view": (_LOSES_STATE, "Store the buffer, and take the view where it is used."),
    "a regular expression's match": (_LOSES_STATE, "Store its `groups()` or `span()`."),
}
_SHARED_BY_A_MANAGER = {"a lock": "Lock()", "a queue": "Queue()", "shared memory": "Value(...)"}
_IN_ITS_PLACE = {GENERATOR: "a list", "a regular expression's match": "its `groups()` or `span()`"}
_WRITER = (
    "it is not seen to be read-only, and opening it again could erase or repeat what is written",
    "If it is only read, spell the mode out and run picklefix again. Otherwise keep the path, and "
    "open it in a `with` block for each write.",
)


def refusal_for(culprit: Culprit) -> NoFix:
    is_writer = culprit.remade and culprit.remade.read_only
    return NoFix(*(_WRITER if is_writer else _BY_KIND.get(culprit.kind, (_LOSES_STATE, _REMAKE))))


def refusal_when_bare(culprit: Culprit) -> NoFix:
    """For one that is itself given to a pool or a pickler, so that no class can leave it out."""
    if culprit.kind in _SHARED_BY_A_MANAGER:
        return NoFix(
            "a pool's task gets a copy, and a copy would be shared with nobody",
            f"Use a `multiprocessing.Manager().{_SHARED_BY_A_MANAGER[culprit.kind]}`, or give one "
            "from multiprocessing to the pool's `initializer`.",
        )
    by_hand = _IN_ITS_PLACE.get(culprit.kind, "what it is made from, and make it where it is used")
    return NoFix("no copy would be the same thing", f"Pass {by_hand}.")
