"""The graph that the flow is searched in.

A state says where the value is (a program point), what is around it (an access path), and by which
calls it came there (a call string). After `steps = {"act": f}`, the value `f` is at the binding of
`steps`, under the path `(entry "act",)`. An edge leads to the next state, and an event is a sink:
something is done with the value, or with an object that holds it.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from enum import IntEnum, auto
from typing import Any, Literal, NamedTuple

from picklefix.analysis import limits
from picklefix.analysis.syntax.scopes import Scope
from picklefix.frameworks.schema import Effect

SelectorKind = Literal["item", "entry", "attribute", "held", "result", "lost"]


class Selector(NamedTuple):
    """One wrapping around the followed value."""

    kind: SelectorKind
    key: object = ...  # the index, key or name, where it is known


# Outermost first. The empty path is the value itself.
AccessPath = tuple[Selector, ...]

ITEM = Selector("item")  # what iterating gives
ENTRY = Selector("entry")  # a mapping's value
RESULT = Selector("result")  # what calling gives
# Somewhere in an object. The way out of it again is found from the attribute's name.
HELD: AccessPath = (Selector("held"),)
INSTANCES: AccessPath = (RESULT, *HELD)
_LOST: AccessPath = (Selector("lost"), RESULT)  # too deep in factories to follow


def holds(path: AccessPath) -> bool:
    """Whether pickling the outer object reaches the value."""
    return RESULT not in path


def is_lost(path: AccessPath) -> bool:
    return _LOST[0] in path


def wrap(selector: Selector, path: AccessPath) -> AccessPath:
    if is_lost(path):
        return path
    if len(path) + (HELD[0] in path) < limits.ACCESS_PATH.most:
        return (selector, *path)
    return (selector, *HELD) if holds(path) and HELD[0] in path else _LOST


def shortened(path: AccessPath) -> AccessPath:
    """For recursive code, which would wrap a value in every combination of containers."""
    if len(path) == 2 and path[0] == ITEM and path[1].kind == "item":
        return path  # a walk over a tree that yields tuples
    if len(path) > 1:
        return HELD if path[1:] == HELD and holds(path) else _LOST
    return (ITEM,) if path and path[0].kind == "item" else path


def key_of(node: ast.AST | None) -> object:
    return node.value if isinstance(node, ast.Constant) else ...


class Frame(NamedTuple):
    """The call through which the value entered a function. With no call, it must not return."""

    function: Scope | None
    call: ast.Call | None = None
    shift: int = 0


CallString = tuple[Frame, ...]
_SEALED = Frame(None)


def push(context: CallString, frame: Frame, path: AccessPath) -> CallString:
    """The call string inside one more call. From a forgotten call, a value returns to every caller.

    A holder remembers one call, and for it that return is only a guess: after `log(model)`, the
    caller has the model anyway, and the results of all other calls of `log` are seldom models.
    """
    if HELD[0] in path:
        return (_SEALED, frame) if context else (frame,)
    return (*context, frame)[-limits.CALL_STRING.most :]


def is_sealed(context: CallString) -> bool:
    """Whether a holder has returned from the one call that it remembered."""
    return context == (_SEALED,)


def frame_of(context: CallString, function: Scope) -> Frame | None:
    """How the value entered the function; None if it was made there or the call is forgotten."""
    return context[-1] if context and context[-1].function in (function, None) else None


class Point(IntEnum):
    """What the subject of a state is, and what is true of it."""

    EXPRESSION = auto()  # an expression evaluates to the value
    TARGET = auto()  # an assignment target receives it
    BINDING = auto()  # a variable has it from this binding on
    DEFINITION = auto()  # the function or class that this node makes is, or wraps, the value
    RETURN = auto()  # a function returns it
    INSERTED = auto()  # it was put into the object that an expression refers to
    INSERTED_AT_BINDING = auto()  # the same, for the object that a binding refers to
    FIELD = auto()  # an attribute has it; the subject is a class and a name
    BY_NAME = auto()  # it is passed to a method that is known only by its name
    EVERY_INSTANCE = auto()  # every instance of a class and of its subclasses holds it
    SOME_INSTANCE = auto()  # an instance holds it: whatever the class does to its instances counts


class Trust(IntEnum):
    EXACT = auto()
    GUESSED = auto()  # only a name matches: enough to doubt a fix, not to report
    SIBLING = auto()  # concerns other instances of the holder's class
    DECORATED = auto()  # a decorator's result takes the decorated name


class State(NamedTuple):
    point: Point
    subject: Any
    path: AccessPath = ()
    context: CallString = ()

    @property
    def is_bare(self) -> bool:
        """Whether this is the value itself, with nothing around it."""
        return not self.path

    @property
    def is_holder(self) -> bool:
        return HELD[0] in self.path

    @property
    def holds(self) -> bool:
        return holds(self.path)

    @property
    def held(self) -> State:
        return self.with_path(HELD)

    def with_path(self, path: AccessPath) -> State:
        return State(self.point, self.subject, path, self.context)

    def with_context(self, context: CallString) -> State:
        return State(self.point, self.subject, self.path, context)

    def within(self, selector: Selector) -> State:
        return self.with_path(wrap(selector, self.path))

    def inside(self, *kinds: SelectorKind, key: object = ...) -> State | None:
        """Without the outer selector, if that can be of one of these kinds and have this key."""
        if not self.path or (outer := self.path[0]).kind not in kinds:
            return None
        if outer.kind == "item" and isinstance(key, str):
            return None
        # A holder under a computed key would match every named option of a `**kwargs`.
        vague = outer.key is ... and not (isinstance(key, str) and self.is_holder)
        return self.with_path(self.path[1:]) if vague or key in (..., outer.key) else None

    def to(
        self,
        point: Point,
        subject: Any,
        note: str = "",
        *,
        where: ast.AST | None = None,
        trust: Trust = Trust.EXACT,
    ) -> Edge:
        """A step of the trail needs a note, and stands at the subject unless `where` is given."""
        node = where or (subject if note else None)
        return Edge(State(point, subject, self.path, self.context), node, note, trust)


class Edge(NamedTuple):
    state: State
    node: ast.AST | None = None
    note: str = ""
    trust: Trust = Trust.EXACT


class Sink(IntEnum):
    PICKLED = auto()
    SENT = auto()
    TRIED = auto()  # pickled or sent, by code that does something else if that fails
    RUN = auto()  # as the task of a worker process
    KEPT = auto()  # by a kind of object that people save
    HOOKED = auto()
    CHOSEN = auto()  # kept by a class that `--for` names
    STORED_ON_ARGUMENT = auto()  # of a public function
    RETURNED_TO_PUBLIC = auto()
    ESCAPES = auto()
    STORED = auto()  # as an attribute
    UNKNOWN_CODE = auto()
    BY_VALUE = auto()
    BY_VALUE_WITHOUT_GLOBALS = auto()
    SHIPPED = auto()  # to a worker, by cloudpickle
    FINGERPRINTED = auto()  # its code is the key of a cache
    ENCODED = auto()
    CONFIGURES_KERAS = auto()
    RECORDED = auto()  # as a hyperparameter
    COPIED = auto()
    DUPLICATED = auto()  # by `copy.copy`
    SCRIPTED = auto()
    CALLED = auto()
    DECORATES = auto()
    PATCHES = auto()  # replaces a part of a module, class or foreign object
    PUBLISHED = auto()  # a factory's result under a public global name, as if it were a def
    CLASS_ATTRIBUTE = auto()
    BOUND = auto()  # to an instance, by hand
    NAME_READ = auto()
    LABELLED = auto()  # by code that can name a function or a partial, and nothing else
    TYPE_READ = auto()
    SIGNATURE_READ = auto()
    INSPECTED = auto()
    COMPARED = auto()
    HASHED = auto()
    FORMATTED = auto()
    OPERAND = auto()
    ATTRIBUTE_READ = auto()
    ATTRIBUTE_SET = auto()
    ATTRIBUTES_SAVED = auto()  # unless it is a function


class Event(NamedTuple):
    sink: Sink
    node: ast.AST
    note: str = ""  # for the trail
    effect: Effect = Effect.NOTHING  # of the call, for events that come from a table
    owner: Scope | None = None  # the class whose instance keeps the value
    attribute: str = ""  # the name that is read, set or stored under
    made_by: ast.Call | None = None  # the call that builds that instance, if it is one of many


Moves = Iterator[Edge | Event]


def instances(point: Point, cls: Scope, note: str = "", where: ast.AST | None = None) -> Edge:
    """To the instances of a class, as holders of the value."""
    return Edge(State(point, cls, HELD), where, note)
