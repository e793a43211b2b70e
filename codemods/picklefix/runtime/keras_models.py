"""Which class or function stopped Keras from saving or loading a model.

Keras reports what it could not do, but its frames know with what: `cls`, `obj` and `config`.
"""

from __future__ import annotations

import ast
import base64
import contextlib
import json
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

from .causes import gist_of, message_of
from .culprits import Culprit
from .definitions import (
    Place,
    definitions_named,
    first_line,
    module_file,
    place_of_class,
    place_of_code,
    tree_of,
)
from .protocol import attributes_of
from .stacks import blame, callers, chain, doubt, is_own, own_call, own_files, package_of, passed

_KERAS = ("keras", "tf_keras")
_NOT_FOUND = re.compile(
    r"Could not locate (?:class|function) '(.+?)'|Unknown [a-z_ ]+: ?'?([\w>]+)"
    r"|Cannot deserialize object of type `(\w+)`|Could not interpret [a-z ]+ identifier: (\w+)$"
)
_SAFE_MODE = "Requested the deserialization of a"
_A_NAMED_FUNCTION = (
    "Use a function at module level, with @keras.utils.register_keras_serializable()."
)
_REFUSED = (
    f"Keras saves a lambda as bytecode, and by default refuses to load that. {_A_NAMED_FUNCTION}"
)
_A_CONFIG = (
    "Its get_config must give every argument of the constructor, in a form that Keras saves."
)
# In marshalled code: the file's name, then the function's and its qualified name, then the line.
_FILE_NAME = re.compile(
    rb"(?s)(?:[\x7a\xfa\x5a\xda](.)|[\x61\xe1\x75\xf5\x74\xf4](..)\0\0)(?=[ -\xff]+?\.py)"
)


def blame_save(error: Exception, model: Any) -> list[Culprit]:
    cause = first_cause(error)
    objects = [
        frame.f_locals[name]
        for frame in _ended_frames(cause)
        for name in ("obj", "o", "instance", "self", "layer")
        if name in frame.f_locals and _serializes(frame)
    ]
    # JSON is written last, when no frame has the layer whose config holds the value any more.
    layers = model._flatten_layers() if objects and hasattr(model, "_flatten_layers") else ()
    holders = [layer for layer in layers if any(part is objects[0] for part in _parts(layer))]
    keras_objects = [obj for obj in objects if hasattr(type(obj), "get_config")]
    for obj in [*keras_objects[:1], *holders, *objects]:
        function = attributes_of(obj).get("function", obj)
        function = getattr(function, "func", getattr(function, "__func__", function))
        if isinstance(function, types.FunctionType) and is_own(function.__code__.co_filename):
            reason = "With a function, Keras saves only plain values. Make it a registered layer."
            return [_function(function.__code__, reason)]
        cls = type(function)
        if is_own(module_file(cls.__module__)):
            return [blame(place_of_class(cls), "keras", f"class {cls.__name__}", _A_CONFIG)]
    return []


def _serializes(frame: types.FrameType) -> bool:
    """Whether `frame` makes a config, unlike one that fails to write the file."""
    name = frame.f_code.co_name
    return "serialize" in name or name in ("get_config", "get_json_type", "default")


def _parts(layer: object) -> Iterator[object]:
    for value in list(attributes_of(layer).values()):
        yield value
        if type(value) is types.FunctionType:
            yield from value.__defaults__ or ()
            with contextlib.suppress(ValueError):  # an empty cell
                yield from (cell.cell_contents for cell in value.__closure__ or ())


def blame_load(error: Exception) -> list[Culprit]:
    if culprits := blame_lost_global(error):
        return culprits
    cause = first_cause(error)
    frames = [frame for frame in _ended_frames(cause) if package_of(frame) in _KERAS]
    configs = [c for frame in frames if isinstance(c := frame.f_locals.get("config"), dict)]
    message = message_of(cause)
    if match := _NOT_FOUND.match(message):
        name, module = match[match.lastindex or 0], configs[0].get("module") if configs else None
        return [_unregistered(name, module), *_others(frames, but=name)]
    if message.startswith(_SAFE_MODE) or any(f.f_code.co_name == "func_load" for f in frames):
        refused = message.startswith(_SAFE_MODE)
        reason = _REFUSED if refused else f"{gist_of(cause)}. {_A_NAMED_FUNCTION}"
        first = next((entry for c in configs for entry in _entries(c) if _bytecode(entry)), {})
        return [_lambda(first, reason), *_others(frames)]
    for frame in _ended_frames(cause):
        for name in ("cls", "self", "instance", "layer"):
            found = frame.f_locals.get(name)
            cls = found if isinstance(found, type) else type(found)
            if hasattr(cls, "from_config") and is_own(module_file(cls.__module__)):
                reason = (
                    f"Keras makes it again from its config, and gets {gist_of(cause)}. {_A_CONFIG}"
                )
                return [blame(place_of_class(cls), "keras", f"class {cls.__name__}", reason)]
    entry = next((config for config in configs if "class_name" in config), None)
    if not any("deserialize" in frame.f_code.co_name for frame in frames):
        return []  # the file is missing or damaged
    reason = (
        "No class or function of this program is involved. The file may come from another version "
        "of Keras; if its loss or a metric is at fault, load it with compile=False."
    )
    return [
        blame(
            own_call(),
            "keras",
            f"config of {entry['class_name'] if entry else 'the model'}",
            reason,
        )
    ]


def blame_lost_global(error: BaseException) -> list[Culprit]:
    """A loaded lambda has Keras's globals in place of its own, and may fail only when called."""
    for link in chain(error):
        for frame in _ended_frames(link) if isinstance(link, NameError) else ():
            if package_of(frame) in _KERAS and is_own(frame.f_code.co_filename):
                name = re.search(r"name '(\w+)' is not defined", message_of(link))
                lost = f"its globals, such as {name[1]}" if name else "its globals"
                reason = f"Keras saves it as bytecode, and loads it without {lost}. "
                return [_function(frame.f_code, reason + _A_NAMED_FUNCTION)]
    return []


def first_cause(error: BaseException) -> BaseException:
    """The exception that Keras wrapped, not one that the program was handling at the time."""
    cause: BaseException = error
    running = set(callers())
    while (earlier := cause.__cause__ or cause.__context__) and earlier.__traceback__:
        if earlier.__traceback__.tb_frame in running:
            break
        cause = earlier
    return cause


def _ended_frames(error: BaseException) -> Iterator[types.FrameType]:
    """Innermost first. Keras cuts its frames out of a traceback, but each still has its caller."""
    running, steps = set(callers()), passed(error)
    frame = steps[0][0] if steps else None
    while frame and frame not in running:
        yield frame
        frame = frame.f_back


def _function(code: types.CodeType, reason: str) -> Culprit:
    name = "lambda" if code.co_name == "<lambda>" else f"function {code.co_name}"
    return blame(place_of_code(code), "keras", name, reason)


def _unregistered(key: str, module: object) -> Culprit:
    package, _, name = key.rpartition(">")
    file = module_file(module)
    files = [file] if file and is_own(file) else own_files()
    places = [place for file in files for place in definitions_named(file, name, nested=True)]
    if package or (places and _is_registered(places[0])):
        reason = (
            f"Keras finds it by the name {key!r}, which was not registered when the model was "
            "loaded. Import its module first, and save again if the registration is new."
        )
    else:
        reason = (
            "Keras finds it by name, and it is not registered. Decorate it at module level with "
            "@keras.utils.register_keras_serializable() and save again, or pass custom_objects=."
        )
    reason += doubt(places, "defines it")
    if not places:
        return blame(
            own_call(), "keras", f"unregistered {name}", reason, wanted=(str(module), name)
        )
    return blame(places[0], "keras", f"unregistered {name}", reason)


def _is_registered(place: Place) -> bool:
    return any(
        "register_keras" in ast.dump(decorator)
        for node in ast.walk(tree_of(place.file))
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)) and first_line(node) == place.line
        for decorator in node.decorator_list
    )


def _others(frames: list[types.FrameType], but: str = "") -> Iterator[Culprit]:
    """What Keras 3 would refuse next. The config is read anew, since loading consumes it."""
    variables = {name: value for frame in frames for name, value in frame.f_locals.items()}
    scopes = [f.f_locals for f in frames if f.f_code.co_name == "deserialize_keras_object"]
    version = attributes_of(sys.modules.get(package_of(frames[-1]))).get("__version__", "2")
    if "config_json" not in variables or not scopes or version.startswith("2"):
        return
    known = scopes[-1].get("custom_objects") or ()
    config = json.loads(variables["config_json"])
    if not variables.get("compile"):
        config.pop("compile_config", None)
    for entry in _entries(config):
        key = entry.get("config" if entry["class_name"] == "function" else "registered_name")
        module = entry.get("module") or "__main__"
        if _bytecode(entry) and scopes[-1].get("safe_mode"):
            yield _lambda(entry, _REFUSED)
        elif isinstance(key, str) and key != but and key not in known:
            file = module_file(module)
            if (
                file
                and is_own(file)
                and definitions_named(file, key.rpartition(">")[2], nested=True)
            ):
                yield _unregistered(key, module)


def _entries(config: object) -> Iterator[dict[str, Any]]:
    if isinstance(config, dict) and "class_name" in config:
        yield config
    if isinstance(config, (dict, list, tuple)):
        for part in config.values() if isinstance(config, dict) else config:
            yield from _entries(part)


def _bytecode(entry: dict[str, Any]) -> bytes:
    with contextlib.suppress(LookupError, TypeError, ValueError):
        config = entry["config"]
        if entry["class_name"] == "__lambda__":
            return base64.b64decode(config["code"] if "code" in config else config["value"][0])
        if entry["class_name"] == "Lambda":  # Keras 2 has a tuple here, which JSON may have wrapped
            parts = config["function"]
            return base64.b64decode((parts["config"] if isinstance(parts, dict) else parts)[0])
    return b""


def _lambda(entry: dict[str, Any], reason: str) -> Culprit:
    place = _written_at(_bytecode(entry))
    return blame(
        place or own_call(), "keras", "lambda" if place else "a lambda in the file", reason
    )


def _written_at(code: bytes) -> Place | None:
    """Keras refused this bytecode as untrusted, so `marshal` must not read it either."""
    for match in _FILE_NAME.finditer(code):
        position = match.end() + int.from_bytes(match[1] or match[2], "little")
        file = code[match.end() : position].decode("utf-8", "replace")
        if not file.endswith(".py") or not file.isprintable():
            continue
        for _ in range(2 if sys.version_info >= (3, 11) else 1):
            is_reference = code[position : position + 1] == b"r"
            position += 5 if is_reference else 2 + sum(code[position + 1 : position + 2])
        line = int.from_bytes(code[position : position + 4], "little")
        # The line may be that of a comprehension in the lambda, or the file may have changed.
        for node in ast.walk(tree_of(file)):
            if isinstance(node, ast.Lambda) and node.lineno <= line <= (node.end_lineno or 0):
                return Place(file, node.lineno)
    return None
