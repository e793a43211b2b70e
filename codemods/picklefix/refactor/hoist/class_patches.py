"""A function that is set on a class is given `self`. A `partial` in its place is not."""

from __future__ import annotations

import ast
import re

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.syntax.nodes import (
    accessed_object,
    dotted,
    last_name,
    positional_parameters,
)
from picklefix.analysis.values.class_objects import is_seen_as_an_instance
from picklefix.refactor.hoist.moved import MovedFunction

_RECEIVERS = ("self", "cls", "this", "obj", "instance")
_PATCHES = re.compile(r"(?<!dis)patch|setattr|(?:add|bind|inject|register)_method")
_VAGUE = ("getattr", "target", "owner", "kind", "base", "parent", "obj", "host", "c", "t", "x")


def patching_risks(moved: MovedFunction) -> list[str]:
    """For an owner that is not seen to be a class, and may still be one."""
    check, node = moved.check, moved.node
    first = next((parameter.arg for parameter in positional_parameters(node)), None)
    if not first and not node.args.vararg:
        return []
    for call in (event.node for event in moved.events(Sink.UNKNOWN_CODE)):
        if _PATCHES.search(dotted(getattr(call, "func", call)) or ""):
            return [f"the call at {check.where(call)} may set it on a class, as a method"]
    for store in (event.node for event in moved.events(Sink.STORED) if not event.owner):
        assert isinstance(store, ast.Attribute | ast.Call)
        owner = accessed_object(store)
        wraps_anything = isinstance(store, ast.Call) and not first  # `setattr`, and `*args`
        is_suspect = wraps_anything or first in _RECEIVERS or last_name(owner).strip("_") in _VAGUE
        if is_suspect and not is_seen_as_an_instance(check.program, owner):
            return [f"its owner at {check.where(store)} may be a class, and not pass it `self`"]
    return []
