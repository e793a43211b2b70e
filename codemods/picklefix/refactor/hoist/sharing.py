"""The sharing partial: it pickles like a `partial`, and is copied like a closure."""

from __future__ import annotations

import ast
import re

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.flow.search import start_at
from picklefix.analysis.syntax.captures import is_shadowed_inside
from picklefix.analysis.syntax.nodes import Closure, top_statement
from picklefix.model.plans import Change
from picklefix.refactor import respelling
from picklefix.refactor.annotating.evaluated import has_builtin_generics
from picklefix.refactor.annotating.signatures import is_typed_file
from picklefix.refactor.hoist.attributes import settled_attributes
from picklefix.refactor.hoist.compiling import may_be_made_while_compiling
from picklefix.refactor.hoist.copies import possible_copy
from picklefix.refactor.hoist.inert import shared_values
from picklefix.refactor.hoist.moved import MovedFunction
from picklefix.refactor.methods.planner import NewCode

FIELDS_OF_PARTIAL = ("func", "args", "keywords")
_NAME = "_Closure"
_SELF_AS_A_KEYWORD = re.compile(r"\bself *(?::[^,)=\n]*)?=[^=]")
# One of the keywords may be `self`. A `/` allows that too: it needs Python 3.8, so it is not
# written, but a file's own `_Closure` that has one will do.
_NAMED = {"receiver": "self, ", "instance": "self"}
_UNNAMED = {"receiver": "", "instance": "args[0]"}
_TAKE_SELF = (_UNNAMED, {"receiver": "self, /, ", "instance": "self"})
_CODE = '''
class {name}({base}):{waiver}
    """A partial that copies share, as they would share a closure."""

    def __init__({receiver}*args: {Any}, **keywords: {Any}) -> None:
        vars({instance})  # once it has a dict, an outer partial does not unwrap it

    def __deepcopy__(self, memo: {Any}) -> {Any}:
        return self

    def __repr__(self) -> str:
        return f"<closure {{self.func.__name__}} at {{id(self):#x}}>"
'''


def choose_binding(moved: MovedFunction, *, may_bind_attributes: bool) -> None:
    """Where a plain `partial` would be noticed, binds attributes instead, or asks for sharing."""
    check, node = moved.check, moved.node
    shared = shared_values(check, node, moved.values)
    if (
        shared
        and may_bind_attributes
        and (moved.first(Sink.FORMATTED) or possible_copy(check, node))
    ):
        _bind_attributes(moved)
        shared = [name for name in shared if name in moved.values and name not in moved.attributes]
    copy = possible_copy(check, node) if shared else ""
    if copy and check.settings.unsafe_fixes:
        moved.risks.append(
            f"the holder may be copied {copy}; each copy would get its own `{shared[0]}` instead "
            "of sharing it"
        )
    elif copy:
        moved.is_shared = True
        moved.remark = (
            f" Copies, as {copy}, go on using the original `{shared[0]}`, as they do today. If "
            "that is a bug, `--unsafe-fixes` gives each its own."
        )
    if _has_identity(moved) and possible_copy(check, node):
        moved.is_shared = True  # `twin.f is model.f`
    # The `repr` of a plain one shows all that it holds, and an outer one merges with it.
    if (shared and moved.first(Sink.FORMATTED)) or (moved.values and _is_looked_into(moved)):
        moved.is_shared = True
    if moved.is_shared and may_be_made_while_compiling(moved):
        moved.risks.append(f"`torch.compile` cannot make a `{_NAME}` without a graph break")


def _has_identity(moved: MovedFunction) -> bool:
    """A container that is copied with it finds its copy, so only a direct test can tell."""
    tests = (getattr(event.node, "ops", [ast.Eq()]) for event in moved.events(Sink.COMPARED))
    is_tested = any(not isinstance(operators[0], ast.In | ast.NotIn) for operators in tests)
    return is_tested or bool(moved.first(Sink.ATTRIBUTE_SET))


def _bind_attributes(moved: MovedFunction) -> None:
    check, node, bound = moved.check, moved.node, moved.bound
    this = moved.this
    if not this or check.settings.form != "auto" or len(moved.group) > 1 or bound.recursive:
        return
    if moved.written or moved.defaults or not respelling.can_respell(check, node, this):
        return
    reads = settled_attributes(check, node, this)
    taken = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    if reads and not any(name in taken or is_shadowed_inside(node, name) for name in reads):
        moved.bind_attributes(this, reads)


def _is_looked_into(moved: MovedFunction) -> bool:
    """Whether it goes into a `partial` whose fields are read."""
    flow = moved.check.program.flow
    outer = (flow.uses(start_at(e.node)).in_full() for e in moved.events(Sink.CALLED) if e.note)
    reads = (event for uses in outer for event in uses.get(Sink.ATTRIBUTE_READ, ()))
    return any(read.attribute in FIELDS_OF_PARTIAL for read in reads)


def sharing_partial(moved: MovedFunction) -> tuple[str, tuple[Change, ...]]:
    """Its name, and what defines it unless the file has it already."""
    code = NewCode(moved.check, _first_user(moved))
    base, anything = code.imported("functools.partial"), code.imported("typing.Any")
    fields = {"base": base, "Any": anything, "waiver": ""}
    if code.is_typed and has_builtin_generics(moved.check):
        fields["base"] = f"{base}[{anything}]"
    elif is_typed_file(moved.check):
        fields["waiver"] = "  # type: ignore[type-arg, unused-ignore]"
    if any(code.has_helper(_NAME, _CODE.format(name=_NAME, **fields, **s)) for s in _TAKE_SELF):
        return _NAME, ()
    is_taken = moved.check.module.search(_SELF_AS_A_KEYWORD)
    fields |= _UNNAMED if is_taken else _NAMED
    name = code.add_helper(_NAME, lambda name: _CODE.format(name=name, **fields))
    return name, code.changes


def _first_user(moved: MovedFunction) -> ast.AST:
    """The helper goes above all code that may come to need it, so that one is enough."""
    module, own = moved.check.module, top_statement(moved.node)
    if module.document.is_notebook or module.scope.declare(_NAME).bindings:
        return moved.node
    for statement in module.tree.body:
        parts = [statement] if isinstance(statement, ast.ClassDef) else ast.walk(statement)
        if statement is own or any(isinstance(part, Closure | ast.ClassDef) for part in parts):
            return statement
    return own
