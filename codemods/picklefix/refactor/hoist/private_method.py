"""A closure over `self` reads best as a method, where nothing can tell that from a `partial`."""

from __future__ import annotations

import ast
import re
from dataclasses import replace

from picklefix.analysis.flow.model import Sink
from picklefix.analysis.limits import gathered
from picklefix.analysis.project.classes import definition_of
from picklefix.analysis.syntax.nodes import (
    Def,
    call_of,
    decorator_names,
    is_private,
    last_name,
    parent,
)
from picklefix.analysis.syntax.scopes import (
    Scope,
    method_received_by,
    methods_of,
    receiver_reads,
    scope_of,
)
from picklefix.analysis.values.reflection import lists_members
from picklefix.model.plans import Hoist
from picklefix.refactor.context import Check
from picklefix.refactor.hoist.attributes import settled_attributes
from picklefix.refactor.hoist.function import annotations_of
from picklefix.refactor.hoist.inert import shared_values
from picklefix.refactor.hoist.moved import MovedFunction
from picklefix.refactor.naming import wishes

# Any other decorator or metaclass may wrap each method, or put another class in its place.
_PLAIN_DECORATORS = {"dataclass", "final", "total_ordering"}
# A pickle finds a method with `getattr`, on what `__reduce__` made and before that has any state.
_LOADING_HOOKS = ("__reduce__", "__reduce_ex__", "__getattribute__", "__init_subclass__")
_CHANGES_CLASS = re.compile(r"\.__class__ *=[^=]")
_PRINTERS = ("__repr__", "extra_repr")
_ANY_ATTRIBUTE = re.compile(r"__dict__|\b(?:vars|getattr)\(")
_NOTICES_A_METHOD = (Sink.NAME_READ, Sink.LABELLED, Sink.SIGNATURE_READ, Sink.TYPE_READ)
_ONLY_KEPT = {Sink.CALLED, Sink.CHOSEN, Sink.STORED, Sink.KEPT, Sink.ESCAPES}


def host_of(moved: MovedFunction) -> Scope | None:
    """The method of whose class the function could be a method too."""
    check, this = moved.check, moved.this
    if check.settings.form != "auto" or not this or len(this.variable.bindings) > 1:
        return None
    if len(moved.group) > 1 or moved.bound.recursive or moved.first(*_NOTICES_A_METHOD):
        return None
    if moved.may_be_scripted:
        return None
    method = this.variable.scope
    cls = method.owner_class
    around = next(scope for scope in scope_of(moved.node).chain() if scope.kind == "class")
    if not cls or cls is not around or cls.is_local or parent(method.node) is not cls.node:
        return None
    proof = gathered(lambda: check.once((method, "hosts"), lambda: _can_host(check, cls, method)))
    is_clear = proof.seen and not proof.cut_offs
    return method if is_clear and not _hides_a_global(moved, cls) else None


def _class_of(method: Scope) -> Scope:
    assert method.owner_class
    return method.owner_class


def _can_host(check: Check, cls: Scope, method: Scope) -> bool:
    program = check.program
    family = program.references.family(cls).in_full()
    for relative in family:
        node = definition_of(relative)
        metaclasses = {last_name(k.value) for k in node.keywords if k.arg == "metaclass"}
        bases = {
            last_name(getattr(b, "value", b) if isinstance(b, ast.Subscript) else b)
            for b in node.bases
        }
        if decorator_names(node) - _PLAIN_DECORATORS or metaclasses - {"ABCMeta"}:
            return False
        if "Protocol" in bases or any(hook in relative.variables for hook in _LOADING_HOOKS):
            return False
    if any(relative.module.search(_CHANGES_CLASS) for relative in family):
        return False
    heirs = (relative for relative in family if cls in program.classes.lineage(relative).members)
    reads = (read for heir in heirs for read in program.references.name_reads(heir.node).in_full())
    uses = (use for use in map(parent, reads) if getattr(use, "attr", "") == method.name)
    return all(_is_for_own_instance(use, family) for use in uses) and not lists_members(
        program, cls
    )


def _is_for_own_instance(use: ast.AST, family: list[Scope]) -> bool:
    """As `Base.__init__(self)` is. With `setup = Other.setup`, `self` would lack the new method."""
    call = call_of(use)
    caller = method_received_by(call.args[0]) if call and call.args else None
    owner = caller.owner_class if caller else None
    return owner in family


def _hides_a_global(moved: MovedFunction, cls: Scope) -> bool:
    """The defaults and annotations of a method see the members of its class."""
    node = moved.node
    parts = [*node.args.defaults, *node.args.kw_defaults, getattr(node, "returns", None)]
    parts += [getattr(parameter, "annotation", None) for parameter in ast.walk(node.args)]
    added = annotations_of(moved, other_captures(moved)).codes.values()
    code = " ".join([*added, *(ast.unparse(part) for part in parts if part)])
    return any(word in cls.variables for word in re.findall(r"(?<![\w.])\w+", code))


def other_captures(moved: MovedFunction) -> dict[str, str]:
    return {c.name: c.name for c in moved.bound.captures if c is not moved.this}


def can_stand_bare(moved: MovedFunction, host: Scope) -> bool:
    """Whether the bound method needs no `partial` around it.

    Two of them are equal, take no attributes, print their instance, and may be held weakly.
    """
    noticed = (Sink.UNKNOWN_CODE, Sink.FORMATTED, Sink.ATTRIBUTE_READ, Sink.ATTRIBUTE_SET)
    return not (moved.first(*noticed) or moved.is_compared or _may_print_it(moved, _class_of(host)))


def _may_print_it(moved: MovedFunction, cls: Scope) -> bool:
    """Whether the instance's `repr` may show the function in a way that the flow does not see."""
    program = moved.check.program
    family = program.references.family(cls).seen
    is_in_library = any(isinstance(event.node, ast.Call) for event in moved.events(Sink.KEPT))
    printers = (m for relative in family for name in _PRINTERS for m in methods_of(relative, name))
    if any(is_in_library or _ANY_ATTRIBUTE.search(m.module.source(m.node)) for m in printers):
        return True
    # An estimator prints the attributes that are named after its parameters.
    bases = program.classes.lineage(cls).external
    parameters = {parameter.arg for parameter in program.classes.summary(cls).parameters}
    is_parameter = any(event.attribute in parameters for event in moved.events(Sink.STORED))
    return is_parameter and any(map(program.known.reassigning_classes.get, bases))


def is_same_on_a_copy(moved: MovedFunction, host: Scope) -> bool:
    """A copy's method is bound to the copy. That is harmless if both hold the same constants."""
    check, node, this, cls = moved.check, moved.node, moved.this, _class_of(host)
    stores = moved.events(Sink.STORED, Sink.ESCAPES)
    if not this or not stores or not moved.uses.keys() <= _ONLY_KEPT:
        return False
    if any(store.owner is not cls for store in stores) or not can_stand_bare(moved, host):
        return False
    family = check.program.references.family(cls).seen
    if any(check.program.classes.summary(relative).hooks for relative in family):
        return False
    is_alone = shared_values(check, node, moved.values) == [this.name]
    return is_alone and bool(settled_attributes(check, node, this))


def method_name(moved: MovedFunction, host: Scope) -> str | None:
    """One with a word of the class's name, which no base or subclass is likely to have picked.

    Relatives in other files or libraries may get theirs without a look at this one.
    """
    check, cls = moved.check, _class_of(host)
    project, namer = check.program.project, check.namer
    relatives = (r for r in check.program.references.family(cls).seen if r.module is not cls.module)
    rivals = [r.name for r in relatives if any(map(_captures_self, methods_of(r)))]
    rivals += [name.rpartition(".")[2] for name in check.program.classes.lineage(cls).external]
    stems = [*wishes.own_name(moved.node), *namer.wishes(moved.node)]
    for stem in wishes.for_method(cls.name, stems, rivals):
        if namer.is_new(name := f"_{stem}") and not project.paths_mentioning(name):
            return namer.take(name)
    return None


def _captures_self(method: Scope) -> bool:
    return any(scope_of(read) is not method for read in receiver_reads(method))


def as_method(moved: MovedFunction, name: str, host: Scope) -> Hoist:
    assert moved.this and host.owner_class and isinstance(host.node, Def)
    module, spelling = moved.check.module, moved.respelling
    if (
        not any(is_private(use.id) for c in moved.bound.captures for use in c.uses[:1])
        and not moved.defaults
    ):
        spelling = replace(spelling, class_name="")  # the class goes on mangling its names
    # A property's setter, or an overload's body, must follow directly.
    namesakes = methods_of(host.owner_class, host.name)
    last = [host, *(m for m in namesakes if parent(m.node) is parent(host.node))][-1]
    return Hoist(
        module.span(moved.node),
        name,
        before=None,
        after=module.span(last.node),
        respelling=spelling,
        leading=(moved.this.name, *other_captures(moved)),
        undefaulted=tuple(moved.defaults),
        prologue=tuple(moved.bound.imports),
    )
