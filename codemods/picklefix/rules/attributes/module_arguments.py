"""Tells from the text whether `self.x = x` may store a module, which spares following each `x`."""

from __future__ import annotations

import re
from functools import partial

from picklefix.analysis.program import Program
from picklefix.refactor.context import Check

# For a parameter of such a name, the callers are asked in any case.
_NAMED_LIKE_ONE = re.compile(
    r"(?:\w+_)?(?:backend|xp|np|lib|library|mod|pkg|package|framework|serializer|codec|rng)$"
    r"|\w+_module$|(?:out|stream)$"
)
_CALLED_INTO = re.compile(r"self\.(\w+)\.[\w.]+\(")
_CLASS = re.compile(r"class +(\w+)")
_ATTRIBUTE = re.compile(r"\.(\w+)")
_ARGUMENTS = rb"\(((?:[^()]|\([^()]*\))*)\)"
_BARE_NAME = re.compile(rb"(?:^|[,=])\s*([A-Za-z_][\w.]*)\s*(?=,|$)")
_USUAL = {b"self", b"config", b"None", b"True", b"False"}
_IMPORT = re.compile(rb"import \(?([\w., ]+)")


def may_be_given_a_module(check: Check, store: int, parameter: str) -> bool:
    """By its name; or if the class calls into it, and a call of the class spells out a module."""
    if _NAMED_LIKE_ONE.match(parameter):
        return True
    code = check.module.code
    attribute = _ATTRIBUTE.match(code, store)
    if (
        not attribute
        or parameter.encode() in _USUAL
        or attribute[1] not in check.once("called into", lambda: {*_CALLED_INTO.findall(code)})
    ):
        return False
    header, program = _CLASS.match(code, code.rfind("\nclass ", 0, store) + 1), check.program

    def is_given(cls: str) -> bool:
        return any(
            _passes_one(program, path, cls) for path in program.project.paths_mentioning(cls)
        )

    return header is not None and program.once((header[1], "given"), partial(is_given, header[1]))


def _passes_one(program: Program, path: str, cls: str) -> bool:
    """In a call of the class or of an `__init__`, or as a default of that."""
    raw = program.project.contents[path]

    def passes(callee: str) -> bool:
        calls = re.findall(re.escape(callee.encode()) + _ARGUMENTS, raw)
        names = {name for given in calls for name in _BARE_NAME.findall(given)} - _USUAL
        modules = (
            program.once((path, "modules"), lambda: _modules_of(program, raw)) if names else ()
        )
        return not names.isdisjoint(modules)

    return passes(cls) or program.once((path, "passes a module"), lambda: passes("__init__"))


def _modules_of(program: Program, raw: bytes) -> set[bytes]:
    """The ways in which the file may spell a module or a standard stream."""
    known = [name.rpartition(".") for name in program.known.modules | program.known.streams]
    found, last_names = set(), {last for _, _, last in known}
    for statement in _IMPORT.finditer(raw):
        origin = raw[raw.rfind(b"\n", 0, statement.start()) + 1 : statement.start()].strip()
        for name, *alias in filter(None, map(str.split, statement[1].decode().split(","))):
            spelled = (alias or [name])[-1]
            if not origin or name in last_names or program.project.paths_named(name):
                found |= {
                    spelled,
                    *(f"{spelled}.{last}" for first, _, last in known if first == name),
                }
    return {name.encode() for name in found}
