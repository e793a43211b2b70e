"""Planned fixes: what rules decide and transformers carry out. Offsets are in characters."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

Pairs = tuple[tuple[str, str], ...]
# Silences a linter about `name = lambda`, and so goes with the lambda.
ASSIGNED_LAMBDA_WAIVER = re.compile(r"[ \t]*# ?noqa: ?E731(?=[ \t]*\r?$)", re.MULTILINE)


class Span(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True, order=True)
class Edit:
    """Put `text` in place of `[start, end)`."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class ReplaceExpression:
    span: Span
    code: str
    statement: Span | None = None  # the simple statement around it, whose lines may now join


@dataclass(frozen=True)
class ReplaceStatement:
    """With no lines the statement goes. It must have its lines to itself."""

    span: Span
    lines: tuple[str, ...] = ()
    with_comments: bool = False  # the comments above it move away with it
    keeps_gap: bool = False  # the blank lines around it part groups, as those of imports do


@dataclass(frozen=True)
class InsertLines:
    """Statements, or a decorator, beside a statement that has its lines to itself."""

    span: Span
    lines: tuple[str, ...]
    after: bool = False


@dataclass(frozen=True)
class Import:
    header: Span  # the docstring and imports that open the file or cell
    module: str
    name: str  # empty for the module itself
    alias: str | None = None


@dataclass(frozen=True)
class Wait:
    """Leaves the fix for a later pass if another one edits this span."""

    span: Span
    required: bool = False  # the fix is not valid until that has happened


@dataclass(frozen=True)
class Respelling:
    """What must be written differently in code that leaves its scope."""

    renames: Pairs = ()  # a name or dotted name -> its replacement
    class_name: str = ""  # mangles private names
    super_arguments: str = ""
    quoted: tuple[str, ...] = ()  # parameters whose annotations become strings; also "return"
    type_aliases: Pairs = ()  # a local name in the annotations -> what it stands for


@dataclass(frozen=True)
class Hoist:
    """Makes a module-level function, a method or a callable class of a lambda or def."""

    span: Span
    name: str
    before: int | None  # the top-level statement to stand before; None to stay where it is
    statement: Span | None = None  # with no `before`: the assignment that the def replaces
    after: Span | None = None  # or else: the method that it follows in its class
    respelling: Respelling = Respelling()
    leading: tuple[str, ...] = ()  # new first parameters
    trailing: tuple[str, ...] = ()  # new parameters that are passed by keyword
    undefaulted: tuple[str, ...] = ()  # parameters whose defaults are now given at the site
    prologue: tuple[str, ...] = ()
    decorator: str = ""
    keep_docstring: bool = False
    annotations: Pairs = ()  # new ones: by parameter, "return", or `self.name` for a slot
    # For a class: the attributes, the name of the instance, and each default's attribute.
    slots: tuple[str, ...] | None = None
    receiver: str = "self"
    default_slots: Pairs = ()
    members: tuple[str, ...] = ()  # its body before `__call__`, in place of the usual one
    is_shared: bool = False  # a copy of an instance is that instance, as with a function
    first_parameter: str = ""  # a new name for it, which the prologue unpacks


@dataclass(frozen=True)
class MoveClass:
    """Moves a class statement, or a namedtuple's assignment, to module level."""

    span: Span
    name: str
    before: int
    respelling: Respelling = Respelling()
    init_parameters: tuple[str, ...] = ()
    method_prologues: Pairs = ()  # a method -> a statement to start it with
    preamble: tuple[str, ...] = ()
    shown_as: str = ""  # the old name of a renamed class, which stays its `__name__`
    method_renames: Pairs = ()  # in every method but `__init__`
    constructor: tuple[str, ...] = ()  # the lines of an `__init__` that it lacks
    # To keep it local to a new function: the first lines of that, and the class's new header.
    factory: tuple[str, ...] = ()
    header: tuple[str, ...] = ()
    is_waived: bool = False  # a type checker is to ignore that header
    epilogue: tuple[str, ...] = ()  # statements that follow it there


@dataclass(frozen=True)
class ReplaceHeader:
    """Gives a class other bases and keywords."""

    span: Span  # from `class` to the colon
    name: str
    arguments: tuple[str, ...]
    is_waived: bool = False  # a type checker is to ignore them


@dataclass(frozen=True)
class AddMethod:
    """Adds methods to a class. The lines are not indented, and take four spaces for a block."""

    span: Span  # of the class
    after: Span  # its body, from the first statement to the one that the methods follow
    lines: tuple[str, ...]
    replaces: bool = False  # that is only a `pass`


@dataclass(frozen=True)
class AddStatements:
    """Puts statements before or after one. The lines are as in `AddMethod`."""

    span: Span
    lines: tuple[str, ...]
    after: bool = False
    header: Span | None = None  # of its `def`, if that has its body on the same line


@dataclass(frozen=True)
class AddHelper:
    """A module-level class or function. Equal ones are written once, at the earliest place."""

    before: int
    lines: tuple[str, ...]


@dataclass(frozen=True)
class IndentBlock:
    """Puts a run of top-level statements under `if __name__ == "__main__":`."""

    span: Span


@dataclass(frozen=True)
class NewModule:
    """A file beside the one that is fixed. The driver makes it, once all other fixes are done."""

    name: str
    header: tuple[str, ...]  # its imports; an empty line parts their groups
    statements: tuple[Span, ...]  # copied with their comments


@dataclass(frozen=True)
class BindDefaults:
    span: Span  # of a lambda or def
    defaults: Pairs
    keyword_only: bool
    renames: Pairs = ()


@dataclass(frozen=True)
class ExtendCall:
    span: Span
    keywords: Pairs = ()
    function: str = ""  # a new first argument, or `function=`
    arguments: Pairs = ()  # entries for the `arguments=` of a Keras Lambda
    statement: Span | None = None


@dataclass(frozen=True)
class Wrap:
    """Puts a call around an expression: `list(view)`, `NoDependency({})`."""

    span: Span
    function: str


@dataclass(frozen=True)
class CopyParameter:
    before: Span  # the statement with the first pop
    name: str


@dataclass(frozen=True)
class SpellOut:
    """Writes a dict's `pop` or `setdefault` as item operations, which TensorFlow sees."""

    call: Span
    statement: Span
    temporary: str  # a free name, for a result that is used inside a larger expression


Change = (
    ReplaceExpression
    | ReplaceStatement
    | InsertLines
    | Import
    | Wait
    | Hoist
    | MoveClass
    | ReplaceHeader
    | AddMethod
    | AddStatements
    | AddHelper
    | IndentBlock
    | NewModule
    | BindDefaults
    | ExtendCall
    | Wrap
    | CopyParameter
    | SpellOut
)
