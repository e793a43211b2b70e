"""Replaces the call that opens a read-only file with one whose result pickles as that call."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import PROVEN, start_at
from picklefix.analysis.project.references import super_init_calls
from picklefix.analysis.project.symbols import Class, Parameter, ProjectModule
from picklefix.analysis.syntax.arguments import argument, argument_for, has_unpacking
from picklefix.analysis.syntax.nodes import (
    Def,
    all_parameters,
    call_of,
    defaults_of,
    dotted,
    is_load,
    last_name,
    method_call_on,
    parent,
    positional_parameters,
    root_of,
    text_constant,
)
from picklefix.analysis.syntax.scopes import Scope, enclosing_function, scope_of, variable_of
from picklefix.analysis.values.final_names import is_final, is_mocked
from picklefix.analysis.values.mutation import Mutation
from picklefix.frameworks.schema import Remade
from picklefix.model.findings import Fix
from picklefix.refactor import placement
from picklefix.refactor.context import Check, NoFix
from picklefix.refactor.hazards import BY_VALUE, hazard
from picklefix.refactor.methods.planner import NewCode
from picklefix.rules.attributes import handle_classes
from picklefix.rules.attributes.culprits import Culprit, members_of
from picklefix.rules.attributes.quiet_failures import is_dataset

REOPEN_BY_HAND = "Keep the path, leave it out in `__getstate__`, and open it in `__setstate__`."
_TEXT_OPTIONS = ("file", "mode", "encoding", "errors", "newline")


def is_read_only(check: Check, call: ast.Call, remade: Remade) -> bool:
    assert remade.read_only
    program, cls = check.program, _own_class(check, call)
    constructor = program.classes.method(cls, "__init__") if cls else None
    if not constructor or not isinstance(constructor.node, Def):
        return program.resolver.holds(remade.read_only, call)
    # The project's subclass must pass its path and its mode on as they are.
    node, inner = constructor.node, list(super_init_calls(constructor.node))
    own = positional_parameters(node)[1:2]
    path = argument(inner[0], f"{remade.path} 0") if len(inner) == 1 else None
    if not path or not own or program.values(path)[-1:] != (Parameter(own[0]),):
        return False
    mode = argument(inner[0], remade.read_only.argument)
    if not isinstance(mode, ast.Name):
        return program.resolver.holds(remade.read_only, inner[0])
    (parameter, *others) = variable_of(mode).bindings or [mode]
    if others or not isinstance(parameter, ast.arg) or has_unpacking(call):
        return False
    given = argument_for(call, parameter, node, 1) or defaults_of(node).get(parameter)
    return isinstance(given, ast.Constant) and given.value in remade.read_only.values


def _own_class(check: Check, call: ast.Call) -> Scope | None:
    return next((v.scope for v in check.program.values(call.func) if isinstance(v, Class)), None)


def plan_reopening(check: Check, culprit: Culprit, call: ast.Call, remade: Remade) -> Fix:
    code, base = NewCode(check, call), check.module.source(call.func)
    risks = [] if remade.form == "value" else list(replacement_risks(check, culprit))
    if remade.form == "file":
        wish, template = _file_class(check, call, remade)
        risks += _position_risks(check, culprit)
    else:
        risks += _require_importable(check, call)
        wish, template = _handle_class(check, call, remade)
    if is_mocked(check.program, last_name(call)):
        risks.append(f"a test replaces `{last_name(call)}`, and the new class would not follow")
    risks += _change_risks(check, call)
    risks += _exact_type_tests(check, template, last_name(call))
    path = remade.path
    if cls := _own_class(check, call):
        path = _require_stateless(check, cls) or path
    name = code.add_template(wish, template, path=path, base=base)
    if remade.form == "file" and not path and isinstance(call.func, ast.Attribute):
        given = map(ast.unparse, [*call.args, *call.keywords])
        code.replace(call, f"{name}({', '.join([check.module.source(call.func.value), *given])})")
    else:
        code.replace(call.func, f"{name}.load" if remade.form == "npz" else name)
    return Fix(f"Use `{name}`, which is made again on loading.", "; ".join(risks), code.changes)


def _change_risks(check: Check, call: ast.Call) -> Iterator[str]:
    """As after `archive.filelist.sort()`: one that is made again is as it was at first."""
    members = map(parent, check.program.flow.expressions_reached(start_at(call)).in_full())
    for part in (each for each in members if isinstance(each, ast.Attribute) and not call_of(each)):
        if not is_load(part) or Mutation(check.program, deep=False).among([part]):
            yield f"a loaded one would lack the change to its `{part.attr}` at {check.where(part)}"


def _exact_type_tests(check: Check, template: str, maker: str) -> Iterator[str]:
    """`type(item) is h5py.Group` does not hold for a subclass."""
    project, names = check.program.project, re.findall(r"\.(\w+)>?\):", template)
    for name in dict.fromkeys([*names, *([maker] if maker[0].isupper() else [])]):
        paths = project.paths_matching(name, r"(?:\btype\(|__class__)[^\n]*%s")
        is_hdf5 = "h5py" in template
        modules = project.modules(p for p in paths if not is_hdf5 or project.matches(p, "h5py"))
        if any(not module.contains("item._reopen") for module in modules):
            yield f"the project tests for the exact type `{name}`, and this would be a subclass"


def _handle_class(check: Check, call: ast.Call, remade: Remade) -> tuple[str, str]:
    if remade.form == "npz":
        return "_PicklableNpzFile", handle_classes.NPZ
    wish = "_HDF5File" if remade.form == "hdf5" else f"_Picklable{last_name(call)}"
    if remade.form == "value":
        return wish, handle_classes.VALUE
    members = members_of(check.program, call, sure=False) if remade.form == "hdf5" else []
    kept = [m for m in members if Sink.STORED in check.program.flow.uses(start_at(m)).in_full()]
    for attributes in (member for member in kept if isinstance(member, ast.Attribute)):
        raise NoFix(
            f"the `attrs` that are kept at {check.where(attributes)} cannot be taken again",
            "Keep a `dict(...)` of them, then run picklefix again.",
        )
    return wish, handle_classes.HDF5 if kept else handle_classes.ARCHIVE


def _file_class(check: Check, call: ast.Call, remade: Remade) -> tuple[str, str]:
    assert remade.read_only
    mode = argument(call, remade.read_only.argument)
    is_spelled = not mode or isinstance(mode, ast.Constant)
    has_others = len(call.args) > bool(remade.path) + 1
    is_plain = not has_others and all(keyword.arg in _TEXT_OPTIONS for keyword in call.keywords)
    if not is_spelled or not is_plain or check.module.scope.declare("open").bindings:
        raise NoFix("it is opened with options that the new class would not take", REOPEN_BY_HAND)
    for use in check.program.flow.expressions_reached(start_at(call)).in_full():
        if scope_of(use) is scope_of(call) and last_name(parent(use)) == "close":
            raise NoFix(f"it is closed at {check.where(use)}", "Open it in a `with` block instead.")
    if text_constant(mode) == "rb":
        return "_PicklableReader", handle_classes.BINARY_FILE
    return "_PicklableTextReader", handle_classes.TEXT_FILE


def _require_importable(check: Check, call: ast.Call) -> list[str]:
    """The new class extends the old one as the module is imported."""
    root, before = root_of(call.func), placement.placement(check, call)
    variable = variable_of(root) if isinstance(root, ast.Name) and dotted(call.func) else None
    is_global = variable and variable.is_global and is_final(check.program, variable)
    if not variable or not is_global or not placement.is_ready_before(check, variable, before):
        raise NoFix(f"`{last_name(call)}` is not always imported with the module", REOPEN_BY_HAND)
    if not any(isinstance(value, ProjectModule) for value in check.program.values(root)):
        return []
    # In an import cycle the module may lack it as yet, unless this statement needs it already.
    function = enclosing_function(call)
    parameters = (
        all_parameters(function.node) if function and isinstance(function.node, Def) else []
    )
    annotations = (part for p in parameters if p.annotation for part in ast.walk(p.annotation))
    is_needed = dotted(call.func) in map(dotted, annotations) and not check.module.lazy_annotations
    is_top = function is not None and not function.is_local
    return [] if is_needed and is_top else [f"`{dotted(root)}` may be only half imported by then"]


def _require_stateless(check: Check, cls: Scope) -> str:
    """Loading runs the constructor again, and restores nothing else. Gives its first parameter."""
    summary = check.program.classes.summary(cls)
    for store in (store for field in summary.fields for store in field.stores):
        if scope_of(store) not in summary.construction:
            raise NoFix(f"it has state of its own, set at {check.where(store)}", REOPEN_BY_HAND)
    return summary.parameters[0].arg if summary.parameters else ""


def replacement_risks(check: Check, culprit: Culprit) -> Iterator[str]:
    """A worker opens the same file at the same moment. A checkpoint is loaded who knows when."""
    flow, starts = check.program.flow, culprit.starts
    calls = (
        e.node for e in flow.events(starts, Sink.PICKLED).in_full() if isinstance(e.node, ast.Call)
    )
    is_written = any(last_name(call) != "dumps" for call in calls)
    if not is_written and any(is_dataset(check, c) for c in flow.holding_classes(starts).seen):
        return
    is_sent = flow.find(starts, [Sink.SENT], PROVEN).seen
    if not is_sent or hazard(check, starts, [Sink.PICKLED]) or hazard(check, starts, BY_VALUE):
        yield "only its path is saved, so a file that has been replaced would load as other data"


def _position_risks(check: Check, culprit: Culprit) -> Iterator[str]:
    if (read := sequential_read(check, culprit.node)) is None:
        return
    flow = check.program.flow
    holders = flow.holding_classes(culprit.starts).seen
    if flow.find(culprit.starts, [Sink.SENT]).seen or any(is_dataset(check, c) for c in holders):
        yield f"each worker would read on from the same position, at {check.where(read)}"


def sequential_read(check: Check, file: ast.expr) -> ast.expr | None:
    """A use, outside the function that opens it, that no `seek` precedes."""
    sought: set[Scope] = set()
    uses = check.program.flow.expressions_reached(start_at(file)).in_full()[1:]
    for use in sorted(uses, key=lambda use: scope_of(use).module.position(use)):
        method, scope = (method_call_on(use) or [""])[0], scope_of(use)
        is_opening = scope is scope_of(file) and scope.name == "__init__"
        is_tested = isinstance(parent(use), ast.Compare | ast.UnaryOp | ast.If | ast.Assign)
        if method == "seek":
            sought.add(scope)
        elif not (scope in sought or is_opening or is_tested or method in ("close", "fileno")):
            return use
    return None
