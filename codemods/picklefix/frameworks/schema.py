"""The vocabulary of the framework tables.

A name is dotted, as it is imported. `()` stands for the result of a call, so a pool's method is
`multiprocessing.Pool().map`. A `*` at the end or in the middle matches anything, and the longest
pattern wins. `*.method` matches on a receiver of any or unknown type. A string of names is split at
white space. As an argument, `self` is the object whose method is called.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Literal


class Effect(Flag):
    """What a call does with an argument."""

    NOTHING = 0  # calls it or reads it, and lets it go
    READS = auto()  # the same, and nothing else is ever done with it there
    PICKLES = auto()
    SENDS = auto()  # pickles it for a worker process
    RUNS = auto()  # with SENDS: it is the task, so what it mutates is a copy
    FINISHES = auto()  # is done with it when the call returns
    INHERITS = auto()  # with SENDS: at process start, when queues and locks may come along
    BY_VALUE = auto()  # writes its code into a file, with the globals that it reads
    BY_VALUE_WITHOUT_GLOBALS = auto()  # the same, without them
    FINGERPRINTS = auto()  # hashes it by value, to find results that were cached
    SHIPS = auto()  # cloudpickles it for a worker that has the same modules
    PICKLES_ARGUMENTS = auto()  # as a decorator: those of each call of the function
    PICKLES_RESULT = auto()  # as a decorator
    TAKES_STATE = auto()  # the other effects spare an object, of which it takes the `state_dict`
    SHARES_CODE = auto()  # with SENDS: a function that captures nothing goes as its code
    KEEPS = auto()  # the result holds it
    RECEIVER_KEEPS = auto()  # the object whose method this is holds it
    HOOKS = auto()  # the receiving module holds it until the returned handle is removed
    RETURNS = auto()  # the result is the argument, or a copy of it
    COLLECTS = auto()  # the result is a container of the argument's items
    FLATTENS = auto()  # the result is a container of the items of its items
    REPEATS = auto()  # the result yields it
    ASSIGNS = auto()  # the result is a mapping to it
    PICKS = auto()  # the result is one of the argument's items
    MAPS = auto()  # the result is a mapping of its entries, of its pairs, or of the keywords
    ZIPS = auto()  # the result yields tuples, with its items at its own position
    NUMBERS = auto()  # the result yields pairs, with its items second
    CALLS = auto()  # the result is what it returns
    YIELDS = auto()  # the result yields what it returns
    FILLS = auto()  # the result is a mapping to what it returns
    ITERATES = auto()  # the other effects concern its items, not the iterable itself
    COPIES = auto()  # deep-copies it
    DUPLICATES = auto()  # gives a function itself, and of a `partial` a shallow copy
    SCRIPTS = auto()  # compiles it from its source
    READS_NAME = auto()
    RENAMES = auto()  # gives it the name and the attributes of another function
    LABELS = auto()  # finds a name for a function or a partial, and fails on other callables
    READS_SIGNATURE = auto()
    INSPECTS = auto()  # needs a real function
    READS_SOURCE = auto()  # takes its source, which may then run or be hashed elsewhere
    COMPARES = auto()  # observes its identity
    FORMATS = auto()  # prints it
    BINDS = auto()  # makes a bound method of it
    SAVES_ATTRIBUTES = auto()  # puts the `__dict__` of anything but a function in its own state
    LOADS_WEIGHTS = auto()  # loads tensors and plain data, and refuses a function
    APPLIES = auto()  # its items are given to the call's function, or to its `key`
    FORWARDS = auto()  # it is an argument for the call's first one, or for its `target`
    GROUPS = auto()  # keeps the options in a list of parameter groups, as part of its state
    ENCODES = auto()  # as JSON, which hands any function in it to the caller's hook
    CONFIGURES_KERAS = auto()  # Keras writes it into a model's config


@dataclass(frozen=True)
class Given:
    """Holds when an argument is one of `values`: constants, or dotted names. None: left out."""

    # A keyword, a position or both, as in "num_workers 5". After a `/` comes an argument of the
    # call that made it, which counts as left out if that call is not seen: "args 1/num_workers".
    argument: str
    values: tuple[object, ...]


@dataclass(frozen=True)
class Call:
    """One effect of the named calls. A listed call does nothing else with any argument."""

    names: str
    effect: Effect = Effect.NOTHING
    on: str = ""  # keywords and positions, as in "obj 0"; empty for every argument
    when: Given | None = None
    unless: Given | None = None


@dataclass(frozen=True)
class Variant:
    """A call that counts as a call of `result` when an argument says so."""

    name: str
    when: Given
    result: str
    under: str = ""  # calls; `when` is then asked of the one in a `with` around it


@dataclass(frozen=True)
class Launcher:
    """A call that makes worker processes, or an object that will. Arguments are as in `Call.on`."""

    names: str
    starts: str = ""  # the result's methods that start them; empty if the call itself does
    # What the workers run, by the method that is given it. The empty name is the call itself.
    tasks: Mapping[str, str] = field(default_factory=dict)
    count: str = ""  # an argument without which there are no workers
    serial: int = 0  # the count with which there are none either
    when: Given | None = None
    unless: Given | None = None
    overridden_by: str = ""  # names of calls elsewhere that may make it use threads
    by_value: bool = False  # tasks go with their code, though not with their globals
    imports_script: bool = True  # else the workers get its functions by value, with their globals
    through: str = ""  # names of calls whose result takes over from it, as a progress bar does
    consumers: str = ""  # names of other libraries' methods that start it when they are given it
    restarts: str = ""  # an argument with which workers also start later
    initializer: str = ""  # the argument that each worker calls first; a process's target
    initargs: str = ""  # the argument with that one's arguments
    supplies: str = ""  # the name of a first argument that the library gives it
    data: str = ""  # the arguments that a process gets as it starts
    reseeds: bool = False  # each worker gets a seed of its own, however it is started


class Conduct(Flag):
    """What a call does, as far as that matters when a worker runs it again at import."""

    PURE = 0  # gives the same result, and does nothing else
    READS = auto()  # files
    WRITES = auto()  # files, or the working directory
    ACTS = auto()  # prints, waits, exits or uses the network
    VARIES = auto()  # gives another result in each process
    DRAWS = auto()  # from a global random generator
    SEEDS = auto()
    SETS = auto()  # a setting of the process, which a spawned worker does not inherit
    TUNES = auto()  # the same, for one that changes only speed or messages
    SHARES = auto()  # makes what processes share, and so must be made once
    UNKNOWN = auto()
    MAY_SET = auto()  # is unknown, and is called for its effect alone


Form = Literal["lock", "value", "file", "archive", "hdf5", "npz", "lmdb"]


@dataclass(frozen=True)
class Remade:
    """How what the named calls make is made again on loading.

    lock      a new, free one
    value     by the same call
    file      by the same call, and then it seeks to where it was
    archive   by the same call, with an absolute path
    hdf5      as an archive; and each member is taken from it again
    npz       as an archive, if the path ends in `.npz`: otherwise the call gives no handle
    lmdb      as an archive, unless the process has it open; with its transactions and databases
    """

    names: str
    form: Form
    path: str = ""  # the keyword of the first argument; empty for a method of the path
    read_only: Given | None = None


@dataclass(frozen=True)
class Framework:
    packages: str = ""  # top-level import names
    machine_learning: bool = False  # importing it marks an ML project
    aliases: Mapping[str, str] = field(default_factory=dict)  # prefix -> the prefix used here
    variants: tuple[Variant, ...] = ()
    calls: tuple[Call, ...] = ()
    # Classes whose instances people save; `*` matches capitalised names only. Unless `calls`
    # lists it, the constructor keeps every argument.
    saved_classes: str = ""
    unpickled_classes: str = ""  # their pickle leaves attributes out: what they keep is no finding
    seldom_saved_classes: str = ""  # they keep their arguments, but only a visible dump counts
    # A keyword -> classes that count as saved in a project that sets it to True.
    saved_under: Mapping[str, str] = field(default_factory=dict)
    checkpoint_hooks: str = ""  # names of methods that fill a checkpoint, given as an argument
    unrelated_classes: str = ""  # patterns: no class under one inherits from a class under another
    # For a class of the project: last words of names, and methods, that tell what it is for.
    saved_words: str = ""
    saved_methods: str = ""
    running_words: str = ""  # it drives a job or talks to the outside, and stays in its process
    tool_words: str = ""  # the same for classes that count only if they give a sign of their own
    # For a function of the project: words of its name, and names of its parameters.
    export_words: str = ""  # it turns a model into another format, in which no Python is left
    driven_names: str = ""  # a function that takes one works on a model, and is no part of one
    result_methods: str = ""  # method names whose result does not hold their receiver
    # Method names that hash a function's code, on receivers whose type is seldom seen.
    fingerprint_methods: str = ""
    fluent_methods: str = ""  # method names that return their receiver
    call_methods: str = ""  # method names that run when their object is called
    unpickled_attributes: str = ""  # as `owner.name`, which say that the owner is of such a class
    part_methods: str = ""  # method names that give the parts of their receiver
    wrapped_attributes: str = ""  # attribute names under which a wrapper keeps what it wraps
    mutating_methods: str = ""  # method names that change their receiver
    reading_methods: str = ""  # method names that leave their receiver as it is
    view_makers: str = ""  # names of calls whose result shares parts with what they are given
    mapped_memory: str = ""  # names of calls whose result stands on memory that is not its own
    drawing_methods: str = ""  # method names that draw from a random generator
    mutating_functions: str = ""  # function names that change their first argument
    implicit_callers: str = ""  # names of decorators that call a function for its users
    iterator_wrappers: str = ""  # names of calls that pass items on as they are asked for
    sampled_classes: str = ""  # endings of class names whose items come back from workers
    sampler_classes: str = ""  # endings of class names whose items go to workers
    plain_state: str = ""  # bases that leave pickling to the default, which saves `__dict__`
    pipelines: str = ""  # classes that only chain functions, and are often made for one call
    hooked_state: str = ""  # bases whose `__getstate__` and `__setstate__` pass on a dict
    # Those of them that got `__getstate__` late: with the package, and its first such release.
    getstate_since: Mapping[str, tuple[str, tuple[int, int]]] = field(default_factory=dict)
    # Whether a base lets a subclass take more arguments and keep more attributes. Many do not: they
    # call the class again, as a slice of a `Sequential` does, or choose their own state.
    extensible: Mapping[bool, str] = field(default_factory=dict)
    changing_dicts: str = ""  # whose values the library replaces or adds to
    state_classes: str = ""  # whose `state_dict()` is their attributes, loaded as plain data only
    verbatim_classes: str = ""  # they keep an iterable as it is given, where others use it up
    reassigning_classes: str = ""  # the library assigns the attributes of their instances
    plain_data: str = ""  # calls that make plain data of plain data, and methods that give it
    plain_decorators: str = ""  # they run a function in its own module, and never read its source
    record_bases: str = ""  # classes whose subclasses declare fields by annotation
    # Layers that are made to be copied, each with the one argument that can bring in a function.
    closed_layers: Mapping[str, str] = field(default_factory=dict)
    data_types: str = ""  # names of types whose values are no function and hold none
    tensor_classes: str = ""  # no function either, but not plain data: a copy has its own gradient
    dict_makers: str = ""  # calls whose result is a dict, if it has `keys` at all
    records_arguments: str = ""  # method names that save the calling constructor's arguments
    handles: Mapping[str, str] = field(default_factory=dict)  # "a lock" -> the calls that make one
    remade: tuple[Remade, ...] = ()  # the handles that have a fix
    wrappers: str = (
        ""  # calls that make, of a function, one that pickle cannot find, as decorators too
    )
    compilers: str = ""  # decorators whose result pickles, wherever it is defined
    modes: str = ""  # the wrappers that only switch something on while the function runs
    iterated: str = ""  # classes that pickle, and whose iterators do not
    modules: str = ""  # submodules that code gets with `from ... import` or as attributes
    streams: str = ""  # open files that a module holds
    shared: str = ""  # calls whose result a worker process shares with its parent
    inheritable: str = ""  # handles that can go to a process as it starts, and only then
    launchers: tuple[Launcher, ...] = ()
    savers: Mapping[str, str] = field(default_factory=dict)  # calls that pickle -> their file
    loaders: Mapping[str, str] = field(default_factory=dict)  # calls that unpickle -> their file
    # A call -> the names of the methods of its arguments that it runs; `__call__` for a function.
    drivers: Mapping[str, str] = field(default_factory=dict)
    conduct: Mapping[Conduct, str] = field(default_factory=dict)  # `?.name`: of unknown objects
    stateful: str = ""  # calls whose result changes with every use, such as random generators
    immutable: str = ""  # calls whose result is immutable


def members(owners: str, names: str) -> str:
    """Each name under each owner: `members("a b", "x")` is `"a.x b.x"`."""
    return " ".join(f"{owner}.{name}" for owner in owners.split() for name in names.split())
