"""The one piece of new code that Python 3.7 cannot parse: `/` in a signature."""

from __future__ import annotations

import ast
import re
from dataclasses import replace

from picklefix.analysis.syntax.nodes import Closure
from picklefix.model.findings import Fix
from picklefix.model.plans import Change, Hoist
from picklefix.refactor.context import Check

_SLASH = re.compile(r"\bdef .*, /[,)]")


def reviewed(check: Check, site: ast.AST, fix: Fix) -> Fix:
    """The fix, with a risk if it would stop the file from being imported on an allowed Python."""
    if fix.risk or not any(_has_a_slash(site, change) for change in fix._plan):
        return fix
    risk = "the new code needs Python 3.8, and the project's requirements allow an older one"
    return replace(fix, risk=risk) if check.versions.allows_python_3_7 else fix


def _has_a_slash(site: ast.AST, change: Change) -> bool:
    """Bound parameters get one before `**kwargs`, which may take a keyword of the same name."""
    if isinstance(change, Hoist):
        is_bound = bool(change.leading) or change.slots is not None
        return is_bound and not (isinstance(site, Closure) and site.args.kwarg is None)
    return any(map(_SLASH.search, getattr(change, "lines", ())))
