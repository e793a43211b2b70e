"""The values that a function takes from around it, which its layer will have to carry."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from picklefix.analysis.flow.timing import Timing, timing
from picklefix.analysis.syntax.captures import (
    Capture,
    captures_of,
    globals_of,
    is_guarded,
    is_shadowed_inside,
)
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    all_parameters,
    call_of,
    defaults_of,
    dotted,
    is_load,
    parent,
)
from picklefix.analysis.syntax.scopes import enclosing_function, scope_of, variable_of
from picklefix.analysis.values.keras_objects import is_stateful, made_by
from picklefix.frameworks import keras
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.imports import repeated_imports
from picklefix.refactor.naming.free_names import free_name
from picklefix.refactor.placement import is_constant
from picklefix.refactor.respelling import prints_its_source
from picklefix.refactor.settled import require_settled
from picklefix.rules.keras import kinds
from picklefix.rules.keras.problems import WRITE_A_LAYER, is_lost, unsaved_reason
from picklefix.rules.keras.saving import saving
from picklefix.rules.keras.sites import LAMBDA, Use
from picklefix.rules.keras.stability import require_stable
from picklefix.rules.keras.tensors import is_symbolic, may_be_symbolic


@dataclass
class FreeValues:
    """`data` and `tensors` map each new parameter to the expression that gives it its value."""

    data: dict[str, str] = field(default_factory=dict)
    tensors: dict[str, str] = field(default_factory=dict)
    tuples: list[str] = field(default_factory=list)  # parameters that must not become lists
    imports: list[str] = field(default_factory=list)
    helpers: list[Def] = field(default_factory=list)  # local functions that capture nothing
    risks: list[str] = field(default_factory=list)
    is_json: bool = True  # all of `data` is provably numbers and strings

    @property
    def renames(self) -> dict[str, str]:
        carried = self.data | self.tensors
        return {spelled: name for name, spelled in carried.items() if spelled != name}


def free_values_of(check: Check, node: Closure, site: Use) -> FreeValues:
    found = FreeValues()
    carried = [c for c in globals_of(node) if _loader_lacks(check, node, c, site)]
    # A refusal should name the capture that fails today, and not one that only may.
    for capture in sorted([*captures_of(node), *carried], key=lambda c: not is_lost(check, c)):
        if imports := repeated_imports(check, node, capture):
            found.imports += imports
        elif helper := _helper(node, capture):
            found.helpers.append(helper)
        else:
            _carry(check, node, capture, site, found)
    order = [capture.name for capture in (*captures_of(node), *carried)]
    found.data = dict(sorted(found.data.items(), key=lambda i: order.index(i[1].partition(".")[0])))
    found.risks += [
        f"a model that is loaded elsewhere would see the import-time value of `{capture.name}`"
        for capture in globals_of(node)
        if check.program.imports.changes_after_import(capture.variable) and not site.saves_bytecode
    ]
    return found


def _loader_lacks(check: Check, node: Closure, capture: Capture, site: Use) -> bool:
    """Whether importing the module would not give this global its present value."""
    value, variable = capture.uses[0], capture.variable
    if may_be_symbolic(check, value):
        return True
    if site.saves_bytecode:
        return False
    if is_guarded(variable) or is_stateful(check.program, value):
        return True
    if any(name.endswith(".parse_args") for name in made_by(check.program, value)):
        return site.role == LAMBDA  # a loader would parse its own command line
    if any(".random." in name for name in made_by(check.program, value)):
        return not kinds.is_object(check, value)
    if enclosing_function(node) or kinds.is_object(check, value):
        return False
    # What a script or a notebook has computed by now belongs in the model's file.
    when = timing(check.program, node, variable)
    is_computed = site.role == LAMBDA and when is Timing.SETTLED and not value.id.isupper()
    is_assigned = all(isinstance(binding, ast.Name) for binding in variable.bindings)
    return is_assigned and (is_computed or when is Timing.LOOP)


def _helper(node: Closure, capture: Capture) -> Def | None:
    match capture.variable.bindings:
        case [ast.FunctionDef(decorator_list=[]) as helper] if not captures_of(helper):
            is_plain = not helper.args.defaults and not any(helper.args.kw_defaults)
            is_local = not capture.variable.is_global and helper is not node
            return helper if is_plain and is_local else None
    return None


def _carry(check: Check, node: Closure, capture: Capture, site: Use, found: FreeValues) -> None:
    reads = _reads(capture)
    is_tensor = all(is_symbolic(check, uses[0]) for uses in reads.values())
    # The graph wants a tensor as it is when the layer is applied, whatever its name means later.
    is_reused = timing(check.program, node, capture.variable) in (Timing.REBOUND, Timing.LOOP)
    if not (is_tensor and is_reused):
        found.risks += require_settled(check, node, capture)
    for spelled, uses in reads.items():
        name = _parameter_name(check, node, capture, spelled, found)
        if is_symbolic(check, uses[0]):
            found.tensors[name] = spelled
            continue
        require_data(check, site, uses[0], uses)
        require_stable(check, node, uses[0])
        found.data[name] = spelled
        found.is_json &= kinds.is_json(check, uses[0])
        found.risks += _risks_on_keras_2(check, site, capture, uses)
        if any(kinds.needs_to_be_a_tuple(check, use) for use in uses):
            found.tuples.append(name)


def _risks_on_keras_2(check: Check, site: Use, capture: Capture, uses: list[ast.expr]) -> list[str]:
    """There a function finds its globals again, and a loss is saved without its closure."""
    value, is_global = uses[0], capture.variable.is_global
    is_in_file = site.saves_like_a_lambda and not is_global
    if not site.version.is_assumed or is_in_file or kinds.is_json(check, value):
        return []
    if kinds.is_array(check, value):
        needs_array = saving(check).uses_archives and saving(check).loads_unsafely
        is_harmless = all(map(_works_as_a_list, uses)) and not needs_array
    else:
        is_parsed = any(n.endswith(".parse_args") for n in made_by(check.program, capture.uses[0]))
        is_harmless = not kinds.is_tensor(check, value) and (is_parsed or not is_global)
    spelled = check.module.source(value)
    return [] if is_harmless else [f"on Keras 2, `{spelled}` may not survive in the config"]


def _reads(capture: Capture) -> dict[str, list[ast.expr]]:
    """What to take at the site: each attribute path if only those are read, else the capture."""
    paths = [_attribute_path(use) for use in capture.uses]
    is_whole = any(isinstance(path, ast.Name) for path in paths)
    reads: dict[str, list[ast.expr]] = {}
    for use in capture.uses if is_whole else paths:
        reads.setdefault(dotted(use) or "", []).append(use)
    return reads


def _attribute_path(node: ast.expr) -> ast.expr:
    above = parent(node)
    if isinstance(above, ast.Attribute) and is_load(above) and not call_of(above):
        return _attribute_path(above)
    return node


def _parameter_name(
    check: Check, node: Closure, capture: Capture, spelled: str, found: FreeValues
) -> str:
    if "." not in spelled and spelled not in keras.RESERVED_PARAMETERS:
        return spelled
    if is_shadowed_inside(node, capture.name) or prints_its_source(check, node, [capture.name]):
        raise NoFix(f"`{spelled}` cannot be renamed in its body", WRITE_A_LAYER)
    last = spelled.rpartition(".")[2].lstrip("_")
    taken = {*names_in(node), *found.data, *found.tensors, *keras.RESERVED_PARAMETERS}
    return free_name([last, spelled.replace(".", "_"), f"{last}_value", "value"], taken)


def names_in(node: Closure) -> set[str]:
    names = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
    functions = (inner for inner in ast.walk(node) if isinstance(inner, Closure))
    return names | {parameter.arg for f in functions for parameter in all_parameters(f)}


def require_data(check: Check, site: Use, value: ast.expr, uses: list[ast.expr]) -> None:
    """Refuses what `arguments=` cannot hold. `uses` are its reads inside the function."""
    if refusal := unsaved_reason(check, value, is_keras_2=site.is_keras_2):
        raise NoFix(*refusal)
    spelled = check.module.source(value)
    if not all(map(_is_used_as_data, uses)):
        raise NoFix(f"`{spelled}` is no plain data, so a config cannot hold it", WRITE_A_LAYER)
    if site.is_keras_2 and kinds.is_array(check, value) and not all(map(_works_as_a_list, uses)):
        raise NoFix(
            f"Keras 2 would load the array `{spelled}` as a list, which cannot be used in this way",
            "Compute with it outside the function, and pass only the result.",
        )


def _works_as_a_list(use: ast.expr) -> bool:
    """Whether an array goes straight into a call, or into an operation with the layer's input."""
    above = parent(use)
    if isinstance(above, ast.BinOp):
        names = [name for name in ast.walk(above) if isinstance(name, ast.Name)]
        return any(variable_of(name).scope is scope_of(use) for name in names)
    if isinstance(above, ast.Subscript) and above.value is use:
        return not isinstance(above.slice, ast.Tuple) and _works_as_a_list(above)
    return not isinstance(above, ast.Attribute | ast.UnaryOp | ast.Compare)


def _is_used_as_data(use: ast.expr) -> bool:
    above = parent(use)
    if isinstance(above, ast.Attribute):
        return above.attr in kinds.DATA_MEMBERS and is_load(above)
    item = above if isinstance(above, ast.Subscript) and above.value is use else use
    return is_load(item) and not call_of(item)


def moved_defaults(check: Check, node: Closure, site: Use, before: int) -> dict[str, str]:
    """The defaults that the site must give from now on."""
    moved = {}
    for parameter, default in defaults_of(node).items():
        is_lost = site.saves_bytecode and parameter in node.args.kwonlyargs
        if is_constant(check, default, before) and not is_lost:
            continue
        if parameter.arg in keras.RESERVED_PARAMETERS:
            raise NoFix(f"`Lambda` fills `{parameter.arg}` itself", "Rename that parameter.")
        require_data(check, site, default, [*variable_of(parameter).reads])
        moved[parameter.arg] = check.module.source(default)
    return moved
