"""The code that the workers of a launch run."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from picklefix.analysis.program import Program
from picklefix.analysis.project.callees import run_by
from picklefix.analysis.project.symbols import (
    Class,
    Function,
    Instance,
    Literal,
    Parameter,
    Partial,
    Unknown,
    Value,
)
from picklefix.analysis.syntax.arguments import slot_of
from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import (
    Comprehension,
    Def,
    call_of,
    is_load,
    last_name,
    method_call_on,
    operands,
    receiving_call,
    whole_given,
)
from picklefix.analysis.syntax.scopes import Scope, inner_scope, methods_of, module_of, variable_of
from picklefix.analysis.values.definitions import Ruling
from picklefix.frameworks.schema import Effect
from picklefix.rules.workers.launches import Launch
from picklefix.rules.workers.options import given
from picklefix.rules.workers.reach import ReachedCode, arguments_of, called_at, evaluated

_HOLDING = Effect.KEEPS | Effect.COLLECTS | Effect.RETURNS | Effect.MAPS
_DATASET_METHODS = ("__getitem__", "__getitems__", "__iter__", "__next__")


def task_arguments(launch: Launch, *, initializer: bool = True) -> list[ast.expr]:
    """The expressions that give the workers their task, dataset or initializer."""
    launcher, found = launch.launcher, []
    for node, name in launch.uses:
        at_start = launcher.initializer if initializer and not name else ""
        wanted = f"{launcher.tasks.get(name, '')} {at_start}".strip()
        if wanted and isinstance(node, ast.Call) and (name or launch.has_library_signature):
            spelled = (a for a in arguments_of(node) if slot_of(a, node).exact)
            found += [each for each in spelled if slot_of(each, node).matches(wanted)]
    return found


def contents(program: Program, node: ast.expr, *, suspected: bool = False) -> list[Value]:
    """The project's functions and objects in a value, also inside other libraries' wrappers.

    `suspected`: also those that any unknown call or any constructor was given.
    """
    found: list[Value] = []

    def judge(each: ast.AST) -> Ruling:
        if not isinstance(each, ast.expr) or not is_load(each):
            return [whole] if (whole := whole_given(each)) else None
        values = program.values(each)
        found.extend(v for v in values if isinstance(v, Function | Class | Instance))
        parts: list[ast.AST] = [*program.definitions.of(each).in_full()]
        match each:
            case ast.Call():
                parts += _kept_by(program, each, suspected)
            case ast.List() | ast.Tuple() | ast.Set() | ast.Dict() | ast.BinOp() | ast.Starred():
                parts += operands(each)
            case ast.Subscript() if not any(isinstance(v, Instance | Function) for v in values):
                parts.append(each.value)
            case ast.Name() if any(isinstance(value, Literal) for value in values):
                added = filter(None, map(method_call_on, variable_of(each).reads))
                parts += [a for name, call in added if name == "append" for a in call.args]
        return parts + (operands(each) if isinstance(each, Comprehension) else [])

    def compute() -> list[Value]:
        program.definitions.find(node, judge).in_full()
        return list(dict.fromkeys(found))

    return program.once((node, "contents", suspected), compute)


def _kept_by(program: Program, call: ast.Call, suspected: bool) -> Iterator[ast.expr]:
    callees = program.values(call.func)
    if functions := [callee.scope for callee in callees if isinstance(callee, Function)]:
        yield from (returned for function in functions for returned in function.returns)
        return
    if isinstance(call.func, ast.Call):  # `delayed(task)(argument)`
        yield call.func
    elif any(isinstance(value, Partial) for value in program.values(call)):
        yield from arguments_of(call) if suspected else call.args[:1]
    elif classes := [callee.scope for callee in callees if isinstance(callee, Class)]:
        is_inherited = not any(program.classes.summary(cls).constructor for cls in classes)
        yield from arguments_of(call) if suspected or is_inherited else ()
    elif entries := [e for name in program.names(call.func) for e in program.known.calls(name)]:
        holding = [e for e in entries if e.effect & _HOLDING and Effect.YIELDS not in e.effect]
        for each in arguments_of(call):
            if any(slot_of(each, call).matches(entry.on) for entry in holding):
                yield each
    elif suspected or last_name(call)[:1].isupper():
        yield from arguments_of(call)


def _entries(program: Program, value: Value) -> list[Scope]:
    """A dataset's constructor is not among them: it runs in the parent."""
    if not isinstance(value, Instance):
        return run_by(program, value)
    methods = (program.classes.method(value.scope, n) for n in (*_DATASET_METHODS, "__setstate__"))
    return [*run_by(program, value), *filter(None, methods)]


def _step(program: Program, node: ast.AST) -> Iterator[Scope]:
    """A worker also runs what it hands on, and what is inside the wrappers that it calls."""
    callees = called_at(program, node)
    yield from callees
    if isinstance(node, ast.Call) and not callees:
        is_import = isinstance(node.func, ast.Attribute | ast.Name) and any(
            "()" not in name for name in program.names(node.func)
        )
        for value in () if is_import else contents(program, node.func):
            yield from run_by(program, value)
    elif isinstance(node, ast.Name | ast.Attribute) and is_load(node) and receiving_call(node):
        yield from (value.scope for value in program.values(node) if isinstance(value, Function))
    elif isinstance(node, ast.Subscript) and isinstance(node.value, ast.Attribute) and not callees:
        for value in program.definitions.origins(node.value, depth=2).in_full():
            if isinstance(value, Instance):
                yield from filter(None, [program.classes.method(value.scope, "__getitem__")])


def worker_code(program: Program, launch: Launch) -> ReachedCode:
    """What the workers are seen to run."""

    def compute() -> ReachedCode:
        roots = [
            (function, each)
            for each in task_arguments(launch)
            for value in contents(program, each)
            for function in _entries(program, value)
        ]
        if launch.subclass and (run := program.classes.method(launch.subclass, "run")):
            roots.append((run, launch.call))
        return ReachedCode(program, functions=roots, step=step)

    def step(program: Program, node: ast.AST) -> Iterator[Scope]:
        """A task also calls what it is sent: `job.run()` for each of `pool.map(task, jobs)`."""
        yield from _step(program, node)
        if isinstance(node, ast.Call) and _is_on_a_parameter(program, node, depth=0):
            run = [f for value in sent() for f in _run_if_given(program, node, value)]
            yield from run if run and _is_on_a_parameter(program, node) else ()

    def sent() -> list[Value]:
        return program.once((launch.call, "sent"), lambda: _sent(program, launch, suspected=False))

    return program.once((launch.call, "worker code"), compute)


def _run_if_given(program: Program, call: ast.Call, value: Value) -> list[Scope]:
    if isinstance(call.func, ast.Name):
        return run_by(program, value)
    method = isinstance(value, Instance) and program.classes.method(value.scope, last_name(call))
    return [method] if method else []


def _is_on_a_parameter(program: Program, call: ast.Call, depth: int = 3) -> bool:
    """Of a function that no caller, so many calls back, is seen to give a value."""
    receiver = call.func.value if isinstance(call.func, ast.Attribute) else call.func
    values = program.definitions.origins(receiver, depth).in_full()
    return bool(values) and all(isinstance(value, Parameter) for value in values)


def _sent(program: Program, launch: Launch, *, suspected: bool) -> list[Value]:
    carriers = (
        use.node for use in launch.uses if use.name in launch.launcher.tasks or not use.name
    )
    sent = [each for call in carriers if isinstance(call, ast.Call) for each in arguments_of(call)]
    sent = sent if suspected else [each for each in sent if each not in task_arguments(launch)]
    return [value for each in sent for value in contents(program, each, suspected=suspected)]


def initializer_code(program: Program, launch: Launch) -> ReachedCode:
    wanted = launch.launcher.initializer if launch.has_library_signature else ""
    roots = [
        (function, each)
        for each in (given(program, launch.call, wanted) if wanted else [])
        for value in contents(program, each)
        for function in run_by(program, value)
    ]
    return ReachedCode(program, functions=roots, step=_step)


def possible_worker_code(program: Program, launch: Launch) -> ReachedCode:
    """With every method of whatever may go to the workers, also as an argument or an attribute."""
    return program.once((launch.call, "possible code"), lambda: _possible_code(program, launch))


def _possible_code(program: Program, launch: Launch) -> ReachedCode:
    values = _sent(program, launch, suspected=True)
    values += [Instance(launch.subclass)] if launch.subclass else []
    tasks = task_arguments(launch)
    is_unseen = launch.launcher.tasks and not any(
        use.name in launch.launcher.tasks for use in launch.uses
    )
    if is_unseen or any(_is_opaque(program, each) for each in tasks):
        values += _handed_on(program, module_of(launch.call))
    roots = list(worker_code(program, launch).entered)
    for value in values:
        roots += run_by(program, value)
        if isinstance(value, Instance):
            building = program.classes.summary(value.scope).construction
            classes = program.classes.lineage(value.scope).classes
            roots += [m for cls in classes for m in methods_of(cls) if m not in building]
    return ReachedCode(program, functions=[(root, launch.call) for root in roots], step=_step)


def _is_opaque(program: Program, node: ast.expr) -> bool:
    values = program.definitions.origins(node).in_full()
    return any(isinstance(v, Unknown) for v in values) and not contents(program, node)


def _handed_on(program: Program, module: Module) -> Iterator[Value]:
    """What a task that cannot be traced may be: any function or dataset of the file."""
    for node in module.tree.body:
        if isinstance(node, Def):
            reads = variable_of(node).reads
            if not reads or not all(map(call_of, reads)):
                yield Function(inner_scope(node))
        elif isinstance(node, ast.ClassDef) and _entries(program, Instance(inner_scope(node))):
            yield Instance(inner_scope(node))


def packages_used(program: Program, launch: Launch) -> set[str]:
    """The libraries that the workers' code names, or that their task or dataset is made with."""

    def compute() -> set[str]:
        given = task_arguments(launch)
        sources = (s for each in given for s in program.definitions.sources(each).in_full())
        nodes = [launch.call, *possible_worker_code(program, launch).nodes]
        nodes += [node for source in sources for node in evaluated(source)]
        reads = (n for n in nodes if isinstance(n, ast.Name | ast.Call) and is_load(n))
        return {name.partition(".")[0] for read in reads for name in program.names(read)}

    return program.once((launch.call, "packages"), compute)
