"""Code that lies in a project without being its source: an edit there is lost, or does harm."""

from __future__ import annotations

import os
import re
from pathlib import Path

from picklefix.sources import git
from picklefix.sources.tokens import next_token

_WANDB_RUN = re.compile(r"(?:offline-run|dryrun|run)-\d{8}_\d{6}-.+")
_MLFLOW_RUN = re.compile(r"(?:m-)?[0-9a-f]{32}")
_MLFLOW_STORES = ("mlruns", "mlartifacts")
# A docstring may be about generated things, so it counts only if it speaks of the file itself.
_SAYS_GENERATED = re.compile(
    r"@generated\b|DO NOT EDIT|(?i:do not (?:edit|modify) (?:this file|(?:it )?by hand|manually)"
    r"|this (?:file|module|code) (?:is|was|has been) (?:auto-?|automatically )generated"
    r"|\bgenerated\b.*[.,;:!-]\s*do not (?:edit|modify)[.!]"
    r"|(?:changes|edits) .*this file will be (?:lost|overwritten))"
)
_GENERATED = re.compile(
    _SAYS_GENERATED.pattern
    + r"|(?i:(?:auto[ -]?|automatically |machine-)generated|generated (?:automatically|file)"
    r"|do not edit|this file (?:is|was) generated (?:from|by running))"
)


def is_generated(text: str) -> bool:
    """Whether the docstring says so, or a comment above all code other than imports."""
    token, in_comments, is_import = next_token(text, 0), _GENERATED, False
    while token.text:
        if token.kind in ("comment", "string"):
            if (in_comments if token.kind == "comment" else _SAYS_GENERATED).search(token.text):
                return True
        elif token.kind == "newline":
            is_import = False
        elif token.text in ("import", "from"):  # further down, a comment may be about one line
            in_comments, is_import = _SAYS_GENERATED, True
        elif not is_import:
            break
        token = next_token(text, token.end)
    return False


def is_snapshot(folder: str) -> bool:
    """Whether wandb or MLflow keeps here the code that a past run used."""
    parent, name = os.path.split(folder)
    if name in _MLFLOW_STORES:
        return not os.path.exists(os.path.join(folder, "__init__.py"))
    if name == "code":
        return os.path.exists(os.path.join(parent, "MLmodel"))
    if name == "artifacts":
        return bool(_MLFLOW_RUN.fullmatch(os.path.basename(parent)))
    return bool(_WANDB_RUN.fullmatch(name))


def foreign_kind(path: Path, base: Path) -> str | None:
    """What a search of `base` would not enter on its way to `path`, as in "a git submodule"."""
    submodules = {module for above in path.parents for module in git.submodules(str(above))}
    for folder in path.parents:
        if base.is_relative_to(folder):
            break
        if str(folder) in submodules or git.is_submodule(str(folder)):
            return "a git submodule"
        if is_snapshot(str(folder)):
            return "a tracker's snapshot of code"
    return None
