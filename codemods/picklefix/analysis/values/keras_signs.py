"""The version of Keras that a file's code needs, for projects that declare none."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from picklefix.analysis.project.symbols import ProjectModule
from picklefix.analysis.project.versions import KerasVersion, Versions
from picklefix.analysis.syntax.arguments import argument
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    Access,
    accessed_object,
    ancestors,
    is_load,
    last_name,
    parent,
    text_constant,
)
from picklefix.analysis.syntax.scopes import is_linked
from picklefix.analysis.values.definitions import Ruling
from picklefix.frameworks import keras

if TYPE_CHECKING:
    from picklefix.analysis.program import Program

_ASKS_THE_VERSION = re.compile(r"(?i)version|keras|legacy|tf_?[12]|hasattr")
_TENSORFLOW_FUNCTION = re.compile(r"tensorflow\.(?:(?:math|nn|linalg|image|signal)\.)?[a-z]\w*")
_KERAS_OPS = re.compile(r"keras\.ops\b|from +keras +import .*\bops\b")
_MAY_SHOW_KERAS_2 = re.compile(
    r"Input *\(|\blr *=|add_weight|_generator|backend|legacy|experimental"
)
_TAKES_ANYTHING = ("is_tensor", "print", "function")


def keras_version(
    program: Program, versions: Versions, spelling: str, module: Module
) -> KerasVersion:
    """What the project declares; else what this file shows, or the files that import it.

    One package can hold models for both versions, so its other files only give a hint.
    """
    declared = versions.keras(spelling)
    if not declared.is_assumed:
        return declared
    signs = _signs(program, module) or program.once(
        (module, "signs of importers"), partial(_signs_of_importers, program, module)
    )
    if not signs and not declared.reason and (other := _keras_2_neighbour(program, module)):
        return KerasVersion(2, f"{other.path.name} is written for it", is_hinted=True)
    if len(signs) != 1:
        return declared
    ((major, sign),) = signs.items()
    return KerasVersion(major, f"the code uses {sign}")


def _keras_2_neighbour(program: Program, module: Module) -> Module | None:
    """A file of the same package with a sign of Keras 2, if none seems to use Keras 3."""
    project, folder = program.project, module.path.parent
    if str(folder / "__init__.py") not in project.contents:
        return None
    while str(folder.parent / "__init__.py") in project.contents and folder != folder.parent:
        folder = folder.parent

    def compute() -> Module | None:
        inside = set(project.paths_under(str(folder)))
        others = project.modules(p for p in project.paths_mentioning("keras") if p in inside)
        if any(other.search(_KERAS_OPS) for other in others):
            return None
        likely = (other for other in others if other.search(_MAY_SHOW_KERAS_2))
        return next((other for other in likely if 2 in _signs(program, other)), None)

    return program.once((folder, "keras 2 neighbour"), compute)


def _signs_of_importers(program: Program, module: Module) -> dict[int, str]:
    project = program.project
    place = project.place_of(module)
    stem = os.path.basename(place).removesuffix(".py")
    with_keras = {path for word in keras.PACKAGES for path in project.paths_mentioning(word)}
    others = project.modules(path for path in project.paths_mentioning(stem) if path in with_keras)
    importers = (other for other in others if _imports(program, other, place))
    return {major: sign for other in importers for major, sign in _signs(program, other).items()}


def _imports(program: Program, importer: Module, place: str) -> bool:
    for statement in importer.top_level.nodes(ast.ImportFrom):
        if program.project.from_place(importer, statement) == place:
            return True
    statements = (s for s in importer.tree.body if isinstance(s, ast.Import | ast.ImportFrom))
    aliases = (alias for statement in statements for alias in statement.names if alias.name != "*")
    return any(ProjectModule(place) in program.resolver.of_binding(alias) for alias in aliases)


def _signs(program: Program, module: Module) -> dict[int, str]:
    """The first sign of each major version."""

    def compute() -> dict[int, str]:
        calls = (call for unit in module.units() for call in unit.nodes(ast.Call))
        imports = (s for s in module.tree.body if isinstance(s, ast.Import | ast.ImportFrom))
        aliases = (alias for s in imports for alias in s.names if alias.name != "*")
        values = (value for alias in aliases for value in program.resolver.of_binding(alias))
        found = [sign for value in values for sign in _of_name(getattr(value, "name", ""))]
        for call in sorted(filter(is_linked, calls), key=module.position):
            signs = list(_of_call(program, call))
            found += signs if signs and not _is_fallback(call) else []
        shapes = (a for a in module.attributes_named("output_shape") if _is_of_layer(program, a))
        found += [(2, "`output_shape` of a layer") for each in shapes if not _is_fallback(each)]
        return dict(reversed(found))

    return program.once((module, "signs"), compute)


def _is_of_layer(program: Program, access: Access) -> bool:
    """Of a built-in one. A model still has the attribute."""
    makers = [name.removesuffix("()") for name in program.names(accessed_object(access))]
    is_layer = makers and all(".layers." in name and keras.is_layer_class(name) for name in makers)
    return isinstance(access, ast.Attribute) and is_load(access) and bool(is_layer)


def _is_fallback(node: ast.AST) -> bool:
    """Code that supports both versions tries one way, or asks first."""
    return any(
        getattr(above, "handlers", None)
        or (
            isinstance(above, ast.If | ast.IfExp)
            and _ASKS_THE_VERSION.search(ast.unparse(above.test))
        )
        for above in ancestors(node)
    )


def _of_name(name: str) -> Iterator[tuple[int, str]]:
    spelling = keras.spelling_in(name)
    path = name.removeprefix(f"{spelling}.")
    is_bare = spelling == "keras" and re.match(keras.BARE_KERAS_2_NAMES, path)
    if spelling and re.match(keras.KERAS_3_NAMES, path):
        yield 3, f"`keras.{path.partition('.')[0]}`"
    elif spelling and (is_bare or re.match(keras.KERAS_2_NAMES, path)):
        yield 2, f"`keras.{path}`"


def _of_call(program: Program, call: ast.Call) -> Iterator[tuple[int, str]]:
    names, name = program.names(call.func), last_name(call)
    if len(names) == 1:
        yield from _of_name(names[0])
    if sign := _keras_2_keyword(call, names) or _keras_2_arguments(program, call, names):
        yield 2, sign
    elif name in keras.KERAS_2_METHODS and _is_keras_method(call, names):
        yield 2, f"`{name}`"


def _is_keras_method(call: ast.Call, names: list[str]) -> bool:
    """Also for an object of unknown type, where no other library has such a method."""
    is_unique = last_name(call).endswith("_generator") and isinstance(call.func, ast.Attribute)
    return is_unique or any(map(keras.spelling_in, names))


def _keras_2_keyword(call: ast.Call, names: list[str]) -> str | None:
    if not any(map(keras.spelling_in, names)):
        return None
    name = names[0].rpartition(".")[2]
    refused = (k for of, ks in keras.KERAS_2_KEYWORDS.items() if re.fullmatch(of, name) for k in ks)
    return next((f"`{name}({keyword}=)`" for keyword in refused if argument(call, keyword)), None)


def _keras_2_arguments(program: Program, call: ast.Call, names: list[str]) -> str | None:
    name, first = last_name(call), argument(call, "0 filepath shape")
    symbolic, path = partial(_is_symbolic, program), _ending(first)
    if name == "save" and text_constant(argument(call, "save_format")) == "tf":
        return '`save_format="tf"`'
    if isinstance(call.func, ast.Attribute) and name in ("get_shape", "as_list"):
        owner = call.func.value
        tensor = (
            owner.value if isinstance(owner, ast.Attribute) and owner.attr == "shape" else owner
        )
        return f"`{name}()` on a tensor of the model" if symbolic(tensor) else None
    if any(map(_TENSORFLOW_FUNCTION.fullmatch, names)) or any(".backend." in n for n in names):
        is_refused = name not in _TAKES_ANYTHING and not name.startswith(
            ("is_", "int_shape", "ndim")
        )
        is_applied = is_refused and any(map(symbolic, call.args))
        return f"`{ast.unparse(call.func)}` on a tensor of the model" if is_applied else None
    if not any(map(keras.spelling_in, names)):
        return None
    match name:
        case "add_weight" if path is not None and argument(call, "shape"):
            return "`add_weight` with the name first"
        case "reset_states" if any(".metrics." in each for each in names):
            return "`reset_states` of a metric"
        case "add_loss" if first and symbolic(first):
            return "`add_loss` with a tensor of the model"
        case "Input" if isinstance(first, ast.Constant) and isinstance(first.value, int):
            return "`Input` with a number for its shape"
        case "save" if text_constant(first) and path and "." not in os.path.basename(path):
            return "`save` with a folder"
        case "save_weights" if path and not _may_end_with(first, ".weights.h5"):
            return "`save_weights` without `.weights.h5`"
        case "ModelCheckpoint" if path and path.endswith(".hdf5"):
            return "`ModelCheckpoint` with `.hdf5`"
    return None


def _ending(node: ast.expr | None) -> str | None:
    """The text that a string certainly ends with."""
    return text_constant(
        node.values[-1] if isinstance(node, ast.JoinedStr) and node.values else node
    )


def _may_end_with(node: ast.expr | None, suffix: str) -> bool:
    ending = _ending(node) or ""
    return ending.endswith(suffix) or (isinstance(node, ast.JoinedStr) and suffix.endswith(ending))


def _is_symbolic(program: Program, node: ast.expr) -> bool:
    """Whether it certainly comes from `Input`, through layers alone."""

    def judge(each: ast.AST) -> Ruling:
        match each:
            case ast.Call(func=ast.Call(func=layer), args=[given, *_]):
                return any(map(keras.is_layer_class, program.names(layer))) and [given]
            case ast.Call():
                names = program.names(each.func)
                return any(keras.spelling_in(name) and name.endswith(".Input") for name in names)
            case ast.List() if is_load(each) and isinstance(parent(each), ast.Call):
                return each.elts[:1] or False
        return None if isinstance(each, ast.Name) else False

    return program.definitions.proves([node], judge)
