"""How a project saves and loads its models. A screen asks too, so most of this reads only text."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from picklefix.analysis.program import Program
from picklefix.analysis.project.callees import reachable
from picklefix.analysis.project.symbols import Class, Function, functions_of
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    Def,
    assigned_value,
    is_load,
    is_main_guard,
    last_name,
    method_call_on,
    operands,
    parent,
    text_constant,
)
from picklefix.analysis.syntax.scopes import is_linked, variable_of
from picklefix.analysis.values.definitions import Ruling
from picklefix.frameworks import keras
from picklefix.model.findings import Evidence
from picklefix.refactor.context import Check

_ARGUMENTS = r"(?=((?:[^()]|\((?:[^()]|\([^()]*\))*\))*))"
_SAVE = re.compile(rf"\.save\({_ARGUMENTS}")
_RECEIVER = re.compile(r"[\w.]*\Z")
_NO_MODEL = re.compile(
    r"(?i)^(?:j?np|numpy|torch|onnx)$|saved_model|saver|manager|checkpoint|ckpt|tokenizer|card"
    r"|img|image|fig|dataset|^$"
)
_MODEL = r"(?i:model|net)"
_CONFIG_FILE = re.compile(r"""\.(?:keras|h5|hdf5)["']""")
# A SavedModel holds the traced graph, and a file of another type holds no model.
_NO_CONFIG = re.compile(r"""save_format *= *["']tf|signatures *=|^\s*["'][^"']*["']\s*(?:,|$)""")
_CHECKPOINT = re.compile(rf"ModelCheckpoint\({_ARGUMENTS}")
_ONLY_WEIGHTS = re.compile(r"save_weights_only *= *True")
# A word, and the code with it that writes or copies a model's config, in a file that uses Keras.
_WRITERS = {
    "save_model": r"(?:models|saving)\.save_model\(|import .*\bsave_model\b",
    "log_model": r"(?:keras|tensorflow)\.log_model\(",
    "to_json": rf"{_MODEL}\.to_json\(",
    "dump": rf"(?:pickle|joblib|dill)\.dump\(\s*[\w.]*{_MODEL}\s*,",
    "dumps": rf"(?:pickle|dill)\.dumps\(\s*[\w.]*{_MODEL}\s*[,)]",
    "deepcopy": rf"deepcopy\(\s*[\w.]*{_MODEL}\s*\)",
}
_EXPORTERS = {
    "save_weights": r"\.save_weights\(",
    "save_weights_only": _ONLY_WEIGHTS.pattern,
    "export": rf"{_MODEL}\.export\(",
    "saved_model": r"saved_model\.save\(",
    "Checkpoint": r"train\.Checkpoint\(",
}
_HDF5_FILE = re.compile(r"""\.(?:h5|hdf5)["']|save_format *= *["']h5""")
_ARCHIVE = re.compile(r"""\.keras["'](?<!tensorflow\.keras.)(?<!tf\.keras.)""")
_UNSAFE_MODE = {
    "safe_mode": r"safe_mode *= *False",
    "enable_unsafe_deserialization": r"enable_unsafe_deserialization\(",
}
_PACKAGING = ("setup.py", "setup.cfg", "pyproject.toml")
_BESIDE_A_LIBRARY = re.compile(r"(?:^|/)(?:test|conftest|example|demo|doc|bench|setup\.py)")
_TEST = re.compile(r"(?:^|/)(?:tests?/|test_|conftest)|_test\.py")
_SAVES_OR_LOADS = re.compile(r"\.save\(|(?:save|load)_model\(")
_TRAINS = ("fit", "fit_generator", "train_on_batch", "save", "apply_gradients")
_EVERYTHING = "*"


def saving(check: Check) -> Saving:
    return check.program.once("keras saving", lambda: Saving(check.program))


def is_script(program: Program, module: Module) -> bool:
    return any(map(is_main_guard, module.tree.body)) or trains_on_import(program, module)


def trains_on_import(program: Program, module: Module) -> bool:
    def compute() -> bool:
        body = module.tree.body
        run = (s for s in body if not isinstance(s, Def | ast.ClassDef) and not is_main_guard(s))
        nodes = [node for statement in run for node in ast.walk(statement)]
        calls = (node for node in nodes if isinstance(node, ast.Call) and is_linked(node))
        started = (f for call in calls for f in functions_of(program.values(call.func)))
        functions = {f.node for start in started for f in reachable(program, start).seen}
        nodes += [node for function in functions for node in ast.walk(function)]
        return any(getattr(node, "attr", None) in _TRAINS for node in nodes)

    return module.document.is_notebook or program.once((module, "trains"), compute)


class Saving:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._project = program.project

    def evidence(self, module: Module) -> Evidence | None:
        """That the models made of a module's code are saved whole. None if they are not."""
        is_test = _TEST.search(module.path.relative_to(self._project.root).as_posix())
        if is_test and not module.search(_SAVES_OR_LOADS):
            return None
        if self._writes_configs:
            return "certain"
        if self._writes_no_configs:
            return None
        if self._loaders:
            return "certain"
        only_weights = self._has({"load_weights": r"\.load_weights\("})
        if only_weights and not self.is_library(module):
            return None
        return "possible" if is_script(self._program, module) else "likely"

    @property
    def has_loader(self) -> bool:
        return bool(self._loaders)

    @property
    def saves_only_weights(self) -> bool:
        return not self._writes_configs and self._writes_no_configs and not self._loaders

    @cached_property
    def _writes_configs(self) -> bool:
        checkpoints = self._project.search("ModelCheckpoint", _CHECKPOINT)
        loads = self._project.search("load_model", re.compile(rf"load_model\({_ARGUMENTS}"))
        return (
            any(self._saves)
            or any(self._has_keras(m) and not _ONLY_WEIGHTS.search(c[1]) for m, c in checkpoints)
            or any(_CONFIG_FILE.search(call[1]) for _, call in loads)
            or self._has(_WRITERS, in_keras_files=True)
        )

    @cached_property
    def _writes_no_configs(self) -> bool:
        return bool(self._saves) or self._has(_EXPORTERS)

    @cached_property
    def _saves(self) -> list[bool]:
        """For each `save` of what may be a model: whether it writes a config."""
        found = []
        for module, call in self._project.search("save", _SAVE):
            before = _RECEIVER.search(module.text, module.line_start(call.start()), call.start())
            receiver = before[0] if before else ""
            is_named = re.search(f"{_MODEL}$", receiver)
            if _CONFIG_FILE.search(call[1]):
                found.append(True)
            elif not _NO_MODEL.search(receiver) and (is_named or self._has_keras(module)):
                is_other_file = re.search(r"""\.\w{1,4}["']""", call[1])
                found += [] if is_other_file else [not _NO_CONFIG.search(call[1])]
        return found

    def _has_keras(self, module: Module) -> bool:
        return any(self._project.matches(str(module.path), word) for word in keras.NAMES)

    def _has(self, patterns: dict[str, str], *, in_keras_files: bool = False) -> bool:
        searches = (self._project.search(word, re.compile(code)) for word, code in patterns.items())
        return any(not in_keras_files or self._has_keras(m) for each in searches for m, _ in each)

    @cached_property
    def uses_hdf5(self) -> bool:
        """Whether the project names an HDF5 file for more than weights."""
        found = (f for word in ("h5", "hdf5") for f in self._project.search(word, _HDF5_FILE))
        lines = (m.text[m.line_start(at.start()) : m.line_end(at.start())] for m, at in found)
        return any(not re.search(r"weights|h5py|_hdf\(", line) for line in lines)

    @cached_property
    def uses_archives(self) -> bool:
        """Whether the project names a `.keras` file."""
        return any(self._project.search("keras", _ARCHIVE))

    @property
    def uses_only_archives(self) -> bool:
        return self.uses_archives and not self.uses_hdf5

    @cached_property
    def loads_unsafely(self) -> bool:
        """Whether a loader of the project takes lambdas."""
        return self._has(_UNSAFE_MODE)

    @cached_property
    def loads_uncompiled(self) -> bool:
        """Whether every loader leaves out the loss, the metrics and the optimizer."""
        flags = [argument(call, "compile 2") for call in self._loaders]
        return bool(flags) and all(getattr(flag, "value", None) is False for flag in flags)

    @cached_property
    def _loaders(self) -> list[ast.Call]:
        calls = (call for name in keras.LOADERS for call in self._calls(name))
        return [c for c in calls if any(map(keras.spelling_in, self._program.names(c.func)))]

    def _calls(self, word: str) -> Iterator[ast.Call]:
        """Those of that name, or with such a keyword."""
        for module in self._project.modules(self._project.paths_matching(word)):
            calls = (c for unit in module.units_mentioning(word) for c in unit.nodes(ast.Call))
            for call in filter(is_linked, calls):
                if last_name(call.func) == word or argument(call, word):
                    yield call

    def is_library(self, module: Module) -> bool:
        """Whether code that is not in the project is meant to import the module."""
        project = self._project
        if str(module.path.parent / "__init__.py") not in project.contents:
            return False
        return self._is_packaged or not self._has_scripts(
            project.dotted_name(module).partition(".")[0]
        )

    @cached_property
    def _is_packaged(self) -> bool:
        files = (self._project.root / name for name in _PACKAGING)
        declares = re.compile(rb"setup\(|\[(?:project|metadata|tool\.poetry)\]")
        return any(path.is_file() and declares.search(path.read_bytes()) for path in files)

    def _has_scripts(self, package: str) -> bool:
        """Outside any package, that import this one: then it is the inside of an application."""
        project = self._project
        paths = map(Path, project.paths_matching(package, r"(?:from|import) +(?:\w+\.)*%s"))
        loose = (p for p in paths if str(p.parent / "__init__.py") not in project.contents)
        return any(
            not _BESIDE_A_LIBRARY.search(p.relative_to(project.root).as_posix()) for p in loose
        )

    def is_told(self, name: str) -> bool:
        """Whether the project hands its loaders an object of that name, or registers one so."""
        return not self._told.isdisjoint([name, _EVERYTHING])

    @cached_property
    def _told(self) -> set[str]:
        names: set[str] = set()
        for table in filter(None, self._object_tables()):
            self._program.definitions.find(table, lambda node: self._collect(node, names))
        return names

    def _object_tables(self) -> Iterator[ast.expr | None]:
        yield from (argument(call, "1") for call in self._loaders)
        for call in self._calls(keras.CUSTOM_OBJECTS):
            yield argument(call, keras.CUSTOM_OBJECTS)
        for name in keras.OBJECT_SCOPES:
            yield from (given for call in self._calls(name) for given in call.args)
        for call in self._calls(keras.REGISTRY):
            if not functions_of(self._program.values(call.func)):
                names = [t for t in getattr(parent(call), "targets", ()) if isinstance(t, ast.Name)]
                reads = (read for name in names for read in variable_of(name).reads)
                yield from (added for table in (call, *reads) for added in _added_to(table))

    def _collect(self, node: ast.AST, names: set[str]) -> Ruling:
        """A judge that never says yes, and notes each name on the way back from a table."""
        program = self._program
        if not isinstance(node, ast.expr) or not is_load(node):
            return None
        if last_name(node) in ("globals", "vars", "getmembers", "__dict__"):
            names.add(_EVERYTHING)
        names.add(text_constant(node) or "")
        defined = [v.scope for v in program.values(node) if isinstance(v, Class | Function)]
        names.update(scope.name for scope in defined)
        match node:
            case ast.Call(func=function):
                names.update(keyword.arg or "" for keyword in node.keywords)
                callees = functions_of(program.values(function))
                given = [*node.args, *(keyword.value for keyword in node.keywords)]
                return [*given, *(result for callee in callees for result in callee.returns)]
            case ast.Name() if not defined:
                added = (each for read in variable_of(node).reads for each in _added_to(read))
                return [*program.definitions.of(node).seen, *filter(None, added)]
            case ast.DictComp():
                return [node.value, *(clause.iter for clause in node.generators)]
            case ast.Attribute():
                return None
        return not defined and operands(node)


def _added_to(table: ast.expr) -> list[ast.expr | None]:
    above = parent(table)
    if isinstance(above, ast.Subscript) and not is_load(above):
        return [above.slice, assigned_value(above)]
    method = method_call_on(table)
    return [method[1]] if method and method[0] in ("update", "setdefault") else []
