"""Text searches for the code that may hand a function to Keras."""

from __future__ import annotations

import re

from picklefix.analysis.syntax.modules import Module
from picklefix.frameworks import keras
from picklefix.refactor.context import Check
from picklefix.rules import text_search
from picklefix.rules.keras.saving import saving
from picklefix.rules.text_search import imports_keras

_HINTS = ("tensorflow", "Lambda", "Dense")
_LAYERS = ("Lambda", *keras.ACTIVATION_POSITIONS)
_KEYWORDS = [
    re.compile(rf"""{word} *=(?! *(?:["']|(?:None|False|True) *[,)]))""")
    for word in keras.FUNCTION_KEYWORDS
]
# A `Dense` whose second argument is a keyword, or absent, takes no activation by position.
_PLAIN_DENSE = r"(?!(?<=Dense)\(\s*(?:\w+=|[\w.]+(?:\s*\)|,\s*\w+=(?!=))))"
_CALLS = [
    *(re.compile(rf"{layer}(?<!\w{layer}){_PLAIN_DENSE}\s*\(") for layer in _LAYERS),
    re.compile(r"compile(?<!\bre\.compile)(?<!\btorch\.compile)\s*\("),
]
_RENAMED = {
    layer: re.compile(rf"{layer}(?: +as +\w|(?<=\.{layer})[ \t]*[\r\n])") for layer in _LAYERS
}
_LOSS = keras.LOSS_PARAMETERS[0]
_ANY_CALL = re.compile(r"\(")
_NO_RECEIVER = ("staticmethod", "classmethod")
_MODEL_CLASS = re.compile(r"class \w+\([^)]*\bkeras\.(?:layers\.Layer|Model)\b")
_ROLE = re.compile(rb"(?i)activation|initializer|regularizer|constraint|loss|metric|Lambda|Dense")
_ARGUMENT_START = re.compile(rb"[=(\[,:]\s*[\w.]*$")
_CONTEXT = 80  # bytes before a name in which to look for its role


def uses_keras(check: Check) -> bool:
    """Keras may also reach a file through one of the project's own modules."""
    project = check.program.project
    if check.mentions(*keras.NAMES):
        return True
    is_hinted = check.mentions(*_HINTS) or project.has_star_import(check.module)
    return is_hinted and any(map(project.paths_mentioning, keras.NAMES))


def _renames_layers(check: Check) -> bool:
    return any(
        check.mentions(layer) and p.search(check.module.code) for layer, p in _RENAMED.items()
    )


def is_passed_elsewhere(check: Check, module: Module, name: str) -> bool:
    """Whether another file seems to give Keras a function of that name."""
    project = check.program.project
    paths = project.paths_mentioning(name)
    others = (project.contents[path] for path in paths if path != str(module.path))
    return any(_has_role(raw, name.encode()) for raw in others)


def _has_role(raw: bytes, name: bytes) -> bool:
    start = 0
    while (start := raw.find(name, start + 1)) >= 0:
        is_uncalled = raw[start + len(name) : start + len(name) + 1] in b",)]} \r\n"
        before = raw[max(start - _CONTEXT, 0) : start]
        is_imported = b"import " in before.rpartition(b"\n")[2]
        is_argument = is_uncalled and not is_imported and _ARGUMENT_START.search(before)
        if is_argument and _ROLE.search(before):
            return True
    return False


def offsets(check: Check) -> list[int]:
    module = check.module
    if not uses_keras(check):
        return []
    if saving(check).saves_only_weights:  # then only a site of Keras itself has a finding
        found = _sites(check)
        return [at for at in found if not (module.outline and _is_in_model_class(check, at))]
    found = _sites(check) + text_search.lambdas(check)
    if module.outline is None:
        return found + text_search.matches(check, r"def\b")
    names = [section.name for section in module.outline.sections if section.keyword != "class"]
    found += text_search.matches(check, rf"[(,=]\s*(?:{'|'.join(names)})\s*[,)]") if names else []
    if imports_keras(module):
        found += text_search.escaping_functions(check) + text_search.matches(check, _LOSS)
        functions = (section for section in module.outline.sections if section.keyword != "class")
        found += [f.start for f in functions if is_passed_elsewhere(check, module, f.name)]
    return [offset for offset in found if not _is_in_model_class(check, offset)]


def _sites(check: Check) -> list[int]:
    if _renames_layers(check):
        return text_search.starts(check, [_ANY_CALL])
    keywords = text_search.starts(check, _KEYWORDS)
    return text_search.starts(check, _CALLS) + [
        at for at in keywords if not _is_attribute(check, at)
    ]


def _is_attribute(check: Check, offset: int) -> bool:
    return text_search.line_before(check, offset).rstrip(text_search.LETTERS).endswith(".")


def _is_in_model_class(check: Check, offset: int) -> bool:
    """Whether all the code of the class there runs again when it is loaded."""
    text, cls = check.module.code, text_search.section_at(check, offset)
    if not cls or not _MODEL_CLASS.match(text, cls.start):
        return False
    return check.once(
        ("model class", cls.start),
        lambda: all(text.find(word, cls.start, cls.end) < 0 for word in _NO_RECEIVER),
    )
