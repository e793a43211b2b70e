"""The files into which a script pickles a definition, and the other scripts that load them.

A pickle names what the script defines as `__main__.Name`, which in another script means that one.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from picklefix.analysis.flow.model import Sink, State
from picklefix.analysis.program import Program
from picklefix.analysis.project.call_chains import import_of, is_in_package, leading_to
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import last_name, receiving_call, under_main_guard
from picklefix.analysis.syntax.scopes import enclosing_function, module_of
from picklefix.analysis.values.file_names import ANY, file_names
from picklefix.frameworks import Patterns
from picklefix.frameworks.schema import Effect
from picklefix.refactor.context import Check


class Transfer(NamedTuple):
    save: ast.Call
    load: ast.Call
    script: Module  # which is `__main__` during the load
    is_certain: bool  # else the name of a file is not known


def may_be_run(check: Check) -> bool:
    package = str(check.module.path.with_name("__init__.py"))
    return package not in check.program.project.contents or check.mentions("__main__")


def saves_of(check: Check, starts: Sequence[State]) -> list[ast.Call]:
    """The calls that write the value to a file while this one is the main script."""
    program = check.program
    if not may_be_run(check) or not program.may_have(Effect.PICKLES):
        return []
    if not program.flow.find(starts, [Sink.PICKLED]).seen:
        return []
    calls = dict.fromkeys(event.node for event in program.flow.events(starts, Sink.PICKLED).seen)
    return [
        call
        for call in calls
        if isinstance(call, ast.Call) and _file_of(program, call, program.known.savers)
        if check.module in _scripts_running(program, call)
    ]


def _file_of(program: Program, call: ast.Call, table: Patterns[str]) -> ast.expr | None:
    for wanted in (wanted for name in program.names(call.func) for wanted in table.get(name)):
        if wanted:
            return argument(call, wanted)
        match receiving_call(call):
            case ast.Call(ast.Attribute(file, "write" | "write_bytes")):
                return file
    return None


def _scripts_running(program: Program, call: ast.Call) -> list[Module]:
    tops = (link for link in leading_to(program, call) if not enclosing_function(link))
    return [
        module_of(top)
        for top in tops
        if under_main_guard(top) or not is_in_package(program, module_of(top))
    ]


def transfers(check: Check, saves: Sequence[ast.Call]) -> list[Transfer]:
    """The certain ones first."""
    program, found = check.program, []
    for save in saves:
        saved = _names(program, save, program.known.savers)
        for load in program.once("loads", lambda: _calls(program, program.known.loaders)):
            loaded = _names(program, load, program.known.loaders)
            pairs = [
                (a, b) for a in saved for b in loaded if fnmatchcase(a, b) or fnmatchcase(b, a)
            ]
            is_certain = any(_is_telling(a) and _is_telling(b) for a, b in pairs)
            if is_certain or (pairs and _library(program, save) == _library(program, load)):
                scripts = _other_scripts(check, load, loaded)
                found += [Transfer(save, load, script, is_certain) for script in scripts]
    return sorted(found, key=lambda transfer: not transfer.is_certain)


def _names(program: Program, call: ast.Call, table: Patterns[str]) -> set[str]:
    file = _file_of(program, call, table)
    return program.once((call, "files"), lambda: file_names(program, file) if file else set[str]())


def _is_telling(name: str) -> bool:
    """Not `*.pt`."""
    return bool((name.rpartition(".")[0] or name).strip(f"{ANY}_-"))


def _library(program: Program, call: ast.Call) -> set[str]:
    return {name.partition(".")[0] for name in program.names(call.func)}


def _calls(program: Program, table: Patterns[str]) -> list[ast.Call]:
    project, found = program.project, []
    for word in sorted(table.last_words):
        for module in project.modules(project.paths_matching(word, r"%s *\(")):
            calls = (c for unit in module.units_mentioning(word) for c in unit.nodes(ast.Call))
            found += [c for c in calls if last_name(c) == word and _file_of(program, c, table)]
    return found


def _other_scripts(check: Check, load: ast.Call, names: set[str]) -> Iterator[Module]:
    """Not those in unrelated folders, nor those that write such a file themselves."""
    program, here = check.program, check.module.path.parent
    scripts = _scripts_running(program, load) or [module_of(load)]
    for script in dict.fromkeys(scripts):
        is_run = script is check.module or script.contains("__main__")
        if not is_run and (importer := import_of(program, script)):
            script = module_of(importer)
        folder = script.path.parent
        is_near = folder.is_relative_to(here) or here.is_relative_to(folder)
        is_near |= folder.parent == here.parent == program.project.root
        if script is not check.module and is_near and not _writes(program, script, names):
            yield script


def _writes(program: Program, script: Module, names: set[str]) -> bool:
    savers = program.known.savers
    calls = (
        c for w in savers.last_words for u in script.units_mentioning(w) for c in u.nodes(ast.Call)
    )
    return any(names & _names(program, c, savers) for c in calls if _file_of(program, c, savers))


def hoist_warning(check: Check, starts: Sequence[State]) -> tuple[str, list[str]]:
    """For a definition that moves to the top of a script: a remark, and the risks."""
    if not (saves := saves_of(check, starts)):
        return "", []
    certain = [transfer for transfer in transfers(check, saves) if transfer.is_certain]
    return (
        " The file will name it in `__main__`, so another script must import it to load that.",
        [
            f"it would be saved as a name in `__main__`, which {check.where(each.load)} cannot "
            "load until it moves on to a module"
            for each in certain[:1]
        ],
    )
