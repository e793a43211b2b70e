"""How sure it is that a value gets pickled."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from picklefix.analysis.flow.branches import is_switched_off
from picklefix.analysis.flow.doubts import is_far_fetched
from picklefix.analysis.flow.effects import is_thrown_away
from picklefix.analysis.flow.feasibility import infeasible_edge, to_a_named_heir
from picklefix.analysis.flow.lifetimes import (
    is_dropped,
    is_made_on_first_use,
    is_put_on_a_queue,
    is_set_in_the_worker,
    is_undone,
    leaving_out,
    makes_a_pipeline,
)
from picklefix.analysis.flow.model import HELD, Edge, Event, Point, Sink, State, Trust
from picklefix.analysis.flow.removals import after_a_removal
from picklefix.analysis.flow.search import PROVEN, SUSPECTED, Route, start_at
from picklefix.analysis.limits import DETOURS, Answer, excuses
from picklefix.analysis.program import Program
from picklefix.analysis.project.testing import is_in_test
from picklefix.analysis.syntax.decorators import (
    is_decorator_part,
    looks_like_method,
    takes_wrapped_name,
)
from picklefix.analysis.syntax.fallbacks import fallback_of
from picklefix.analysis.syntax.nodes import (
    Closure,
    call_of,
    is_dunder,
    is_none,
    is_within,
    last_name,
)
from picklefix.analysis.syntax.scopes import Scope, inner_scope, module_of, scope_of, variable_of
from picklefix.analysis.values.class_objects import is_plainly_a_class
from picklefix.analysis.values.keras_objects import computes_with_keras
from picklefix.analysis.values.kinds import created_kind, unpicklable_kind
from picklefix.frameworks import keras
from picklefix.frameworks.by_value import (
    REFUSED_BY_CLOUDPICKLE,
    REFUSED_BY_DEEPCOPY,
    REFUSED_BY_DILL,
)
from picklefix.frameworks.schema import Effect
from picklefix.model.findings import Evidence
from picklefix.refactor.context import Check
from picklefix.refactor.hazards import BY_VALUE, PICKLING, hazard
from picklefix.rules import signs
from picklefix.rules.handing_out import is_for_export, is_left_to_users
from picklefix.rules.rule import Verdict

_KEEPING = (Sink.KEPT, Sink.HOOKED)
_NOT_DATA = (Sink.DECORATES, Sink.PATCHES, Sink.CLASS_ATTRIBUTE, Sink.BOUND)
_BY_A_SIGN = (Sink.ESCAPES, Sink.STORED_ON_ARGUMENT, Sink.RETURNED_TO_PUBLIC)
_CLASS_WIDE = (Point.FIELD, Point.SOME_INSTANCE, Point.EVERY_INSTANCE)
_LONGEST_TRAIL = 12
_IMPORTED = r"(?:\b(?:tf|tensorflow|v[12])\.|(?:from|import) [\w., ]*)%s"


def judge(
    check: Check,
    node: ast.AST,
    starts: Sequence[State],
    *,
    trusted: frozenset[Trust] = PROVEN,
    ignoring: Collection[Sink] = (),
) -> Verdict | None:
    """The strongest evidence on any route from `starts`.

    With `Sink.STORED` in `ignoring`, it is no evidence that a public class keeps the value.
    """
    culprit = _Culprit(check, node, starts, trusted, ignoring)
    evidence, route = culprit.for_chosen() if check.program.known.chosen else culprit.strongest()
    if not route:
        wanted = Sink.CHOSEN if check.program.known.chosen else Sink.ESCAPES
        stopped = culprit.find([wanted], doubtful=True).cut_offs
        notes = [(node, f"not checked: {excuse}") for excuse in excuses(stopped)]
        return Verdict("possible", notes, None, stopped, True, starts) if stopped else None
    verdict = verdict_of(evidence, route)._replace(starts=starts)
    if evidence == "certain":
        return verdict
    return verdict._replace(cut_offs=culprit.find(PICKLING).cut_offs)


@dataclass
class _Culprit:
    check: Check
    node: ast.AST
    starts: Sequence[State]
    trusted: frozenset[Trust]
    ignoring: Collection[Sink]
    is_hinted: bool = False

    def find(
        self,
        sinks: Sequence[Sink],
        *more: Trust,
        where: Callable[[Route], object] = bool,
        among: Callable[[Event], object] = bool,
        doubtful: bool = False,
    ) -> Answer[Route | None]:
        """A search keeps one route to each place. If that is blocked, it looks for a way round."""
        program, node = self.check.program, self.node
        wanted = [sink for sink in sinks if sink not in self.ignoring]
        closed: set[Edge] = set()

        def accepts(route: Route) -> bool:
            if obstacle := self._obstacle(route, with_hooks=not doubtful):
                closed.add(obstacle)
            if obstacle or not where(route) or not self._fails_there(route):
                return False
            if doubtful or route.event.sink is Sink.CHOSEN:
                return True
            is_guess = route.event.sink in _BY_A_SIGN
            edges, end = route.edges, route.event.node
            is_far = is_far_fetched(program, node, edges, end, ends_in_a_guess=is_guess)
            # That proves nothing of this value, but is a sign that its holder is saved.
            self.is_hinted |= is_far and not is_guess
            return not is_far

        flow, trusted = program.flow, self.trusted.union(more)
        for _ in range(DETOURS.most):
            known = frozenset(closed)
            found = flow.find_where(self.starts, wanted, accepts, trusted, known, among)
            if found.seen or closed == known:
                break
        return found

    def _obstacle(self, route: Route, *, with_hooks: bool) -> Edge | None:
        """A step that cannot be taken, or a store that is gone by the time anybody saves."""
        program, node, edges = self.check.program, self.node, route.edges
        lasting = () if _is_pickled_at_once(route) else edges
        # A hook that is removed again still shows with `--all`: an error may keep it on.
        stores = (e for e in lasting if with_hooks or e.note or not isinstance(e.node, ast.Call))
        undone = (edge for edge in stores if edge.node and self._is_gone(edge.node))
        # An heir has a name of its own, and inherits any other fault.
        lacks_a_name = start_at(node) in self.starts
        return (
            infeasible_edge(program, node, edges)
            or (to_a_named_heir(node, edges) if lacks_a_name else None)
            or leaving_out(program, edges)
            or after_a_removal(edges)
            or next(undone, None)
            or next(filter(is_put_on_a_queue, lasting), None)
            or _captured_by_a_guess(route)
            or _second_guess(route)
        )

    def _is_gone(self, store: ast.AST) -> bool:
        program = self.check.program
        return is_undone(program, store, self.node) or is_set_in_the_worker(program, store)

    def _fails_there(self, route: Route) -> bool:
        node = self.node
        is_shared = Effect.SHARES_CODE in route.event.effect and isinstance(node, Closure)
        if is_shared and route.edges[-1].state.is_bare and not inner_scope(node).free:
            return False
        if is_switched_off(self.check.program, node, route.edges, route.event):
            return False
        return _is_pickled_at_once(route) or not self._is_gone(route.event.node)

    def _is_there_at_first(self, route: Route) -> bool:
        """A helper with a handle is often made on first use so that its owner can be sent."""
        if route.event.sink is Sink.PICKLED or isinstance(self.node, Closure | ast.ClassDef):
            return True
        stores = [edge.node for edge in route.edges if edge.node and edge.state.is_holder]
        stores.append(route.event.node)
        outer = [store for store in dict.fromkeys(stores) if isinstance(store, ast.Attribute)][1:]
        return not any(is_made_on_first_use(self.check.program, store) for store in outer)

    def _is_the_tests_own(self, route: Route) -> bool:
        """What one test gives to a class is not in the instance that another test pickles."""
        own, other = _test_around(self.node), _test_around(route.event.node)
        is_near = module_of(route.event.node) is module_of(self.node)
        return _is_direct(route) or (is_near and not (own and other and own is not other))

    def _refusing_picklers(self) -> Sequence[Sink]:
        """Those that save code by value take much that pickle refuses, but not everything."""
        program, node = self.check.program, self.node
        kind = created_kind(program, node) if isinstance(node, ast.Call) else None
        if kind in REFUSED_BY_DILL or isinstance(node, ast.GeneratorExp):
            return Sink.SHIPPED, *BY_VALUE
        if kind not in REFUSED_BY_CLOUDPICKLE or Sink.KEPT in self.ignoring:
            return ()
        may_be_dill = program.project.imports_any(frozenset(["dill"]))
        return [Sink.SHIPPED] if may_be_dill else [Sink.SHIPPED, Sink.BY_VALUE]

    def _refused_by_a_copy(self) -> Route | None:
        """`deepcopy` fails on a lock with pickle's own message."""
        program, node = self.check.program, self.node

        def must_fail(route: Route) -> bool:
            call = route.event.node
            if not isinstance(call, ast.Call) or last_name(call) != "deepcopy" or fallback_of(call):
                return False
            # Such a call would fail at its first run, so a loose route to it is a wrong one.
            is_loose = any(edge.state.point is Point.FIELD for edge in route.edges)
            is_loose |= _is_by_annotation(route)
            hooks = (program.classes.summary(holder).hooks for holder in route.holders)
            return not is_loose and not any("__deepcopy__" in each for each in hooks)

        is_made = isinstance(node, ast.expr) and not isinstance(node, ast.Lambda)
        kind = unpicklable_kind(program, node) if is_made else None
        return (
            self.find([Sink.COPIED], where=must_fail).seen if kind in REFUSED_BY_DEEPCOPY else None
        )

    def _is_only_used(self) -> bool:
        """Whether it is a local class, or is given to objects, that the code uses and drops."""
        node, program = self.node, self.check.program
        if isinstance(node, ast.ClassDef):
            reads = (read for read in variable_of(node).reads if not is_within(read, node))
            calls = [call_of(read) for read in reads]
        else:
            uses = program.flow.uses(self.starts[0], PROVEN).seen
            kept = [event.node for sink in _KEEPING for event in uses.get(sink, ())]
            calls = [event.made_by for event in uses.get(Sink.ESCAPES, ())]
            if kept:
                calls = [made if isinstance(made, ast.Call) else None for made in kept]
                if not all(makes_a_pipeline(program, made) for made in kept):
                    return False
        return bool(calls) and all(
            call and (is_thrown_away(program, call) or is_dropped(program, call)) for call in calls
        )

    def for_chosen(self) -> tuple[Evidence, Route | None]:
        in_test = is_in_test(self.check.program.project, self.node)
        where = self._is_the_tests_own if in_test else bool
        if route := self.find([Sink.CHOSEN], where=where).seen:
            return "certain", route
        return "possible", self.find([Sink.CHOSEN], Trust.GUESSED, Trust.SIBLING).seen

    def strongest(self) -> tuple[Evidence, Route | None]:
        program = self.check.program
        in_test = is_in_test(program.project, self.node)
        is_aside = in_test or is_for_export(program, self.node) or self._is_only_used()
        sinks = PICKLING if is_aside else PICKLING + _KEEPING
        where = self._is_the_tests_own if in_test else self._is_there_at_first
        if route := self.find(sinks, where=where).seen:
            # Any heir of the annotated class may be meant, so the class that keeps it says more.
            is_far = route.event.sink in _KEEPING and _is_by_annotation(route)
            near = is_far and not self.find(PICKLING).seen and self._in_a_saved_class()
            return ("likely", near) if near and not self._saved_kind(near) else ("certain", route)
        # An annotation allows many classes, and this pickler takes most of them.
        refusing = self._refusing_picklers()
        refused = refusing and self.find(refusing, where=lambda r: not _is_by_annotation(r)).seen
        refused = refused or self._refused_by_a_copy()
        if refused and where(refused):
            return "certain", refused
        escape = self.find([Sink.ESCAPES], doubtful=True).seen
        if escape and not in_test and (route := self.find([Sink.PICKLED], Trust.SIBLING).seen):
            return "certain", route
        if not escape:
            return "possible", self.find(_KEEPING, doubtful=True).seen
        uses = program.flow.uses(self.starts[0], PROVEN).seen
        kept = self.find(
            [Sink.ESCAPES], among=partial(_is_on_an_instance, program), doubtful=True
        ).seen
        is_definition = any(sink in uses for sink in _NOT_DATA) or (
            isinstance(self.node, Closure) and is_decorator_part(self.node)
        )
        if not is_aside and (route := self._likely(kept=bool(kept), returned=not is_definition)):
            return "likely", route
        if kept:
            return "possible", kept
        if is_definition or _poses_as_definition(self.node, uses):
            return "possible", self.find(_KEEPING, doubtful=True).seen
        return "possible", None if _is_signature_stub(self.node, uses, escape) else escape

    def _saved_kind(self, route: Route) -> object:
        return route.event.owner and self.check.program.classes.saved_kind(route.event.owner)

    def _in_a_saved_class(self) -> Route | None:
        def saved_class(route: Route) -> Scope | None:
            found = signs.saved_class(self.check.program, route, is_hinted=self.is_hinted)
            return found if found and self._is_there_at_first(route) else None

        if Sink.STORED in self.ignoring:
            return None
        route = self.find([Sink.ESCAPES], where=saved_class, among=lambda e: e.owner).seen
        if not route or not (cls := saved_class(route)):
            return None
        note = f"{route.event.note}, on the public class `{cls.name}`"
        return route._replace(event=route.event._replace(note=note))

    def _likely(self, *, kept: bool, returned: bool) -> Route | None:
        program = self.check.program
        if kept and (route := self._in_a_saved_class()):
            return route
        wanted = {Sink.STORED_ON_ARGUMENT: kept, Sink.RETURNED_TO_PUBLIC: returned}
        sinks = [sink for sink, counts in wanted.items() if counts]
        return self.find(sinks, where=lambda r: is_left_to_users(program, self.node, r)).seen


def _test_around(node: ast.AST) -> Scope | None:
    functions = (scope for scope in scope_of(node).chain() if scope.kind == "function")
    return next((scope for scope in functions if scope.name.startswith("test")), None)


def _is_pickled_at_once(route: Route) -> bool:
    return route.event.sink in PICKLING and _is_direct(route)


def _is_direct(route: Route) -> bool:
    """Whether it follows this very object, rather than whichever instance of a class."""
    return not any(edge.state.point in _CLASS_WIDE for edge in route.edges)


def _steps_by_annotation(route: Route) -> list[Edge]:
    steps = pairwise(route.edges)
    return [step for one, step in steps if one.state.point is Point.SOME_INSTANCE and step.note]


def _is_by_annotation(route: Route) -> bool:
    return bool(_steps_by_annotation(route))


def _second_guess(route: Route) -> Edge | None:
    """An annotation says what may be passed. Two in a row lead almost anywhere."""
    steps = _steps_by_annotation(route) if route.event.sink in _KEEPING else []
    return steps[1] if len(steps) > 1 else None


def _captured_by_a_guess(route: Route) -> Edge | None:
    """Where only an annotation lets the holder into a closure, and nothing is seen to save that.

    One scheduler's closure over a trainer would else bring in every logger and callback.
    """
    for number, edge in enumerate(route.edges if route.event.sink in _KEEPING else ()):
        is_capture = edge.state.point is Point.DEFINITION and edge.state.path == HELD
        if is_capture and _is_by_annotation(route._replace(edges=route.edges[:number])):
            return edge
    return None


def _is_on_an_instance(program: Program, event: Event) -> bool:
    """As opposed to a class or a module, which pickle saves by name."""
    store = event.node
    if event.owner or not isinstance(store, ast.Attribute):
        return bool(event.owner)
    return not is_plainly_a_class(program, store.value) and not is_dunder(store.attr)


def _poses_as_definition(node: ast.AST, uses: Mapping[Sink, list[Event]]) -> bool:
    """Unseen code will take it for a def or a method, and may bind or inspect it."""
    is_dressed_up = any(is_dunder(event.attribute) for event in uses.get(Sink.ATTRIBUTE_SET, ()))
    is_method = isinstance(node, Closure) and looks_like_method(node)
    return Sink.PUBLISHED in uses or is_dressed_up or is_method


def _is_signature_stub(node: ast.AST, uses: Collection[Sink], escape: Route) -> bool:
    """A lambda that does nothing and is never called only describes a signature."""
    return (
        isinstance(node, ast.Lambda)
        and is_none(node.body)
        and Sink.CALLED not in uses
        and Sink.STORED not in uses
        and not any(edge.state.is_holder for edge in escape.edges)
    )


def judge_function(check: Check, node: Closure) -> Verdict | None:
    def compute() -> Verdict | None:
        start = start_at(node)
        trusted = PROVEN - {Trust.DECORATED} if takes_wrapped_name(node) else PROVEN
        verdict = judge(check, node, [start], trusted=trusted)
        is_for_keras = verdict and _configures_keras(check, start)
        # Such a closure is handed out for a model, and Keras could not save a `partial`.
        is_handed_out = verdict and verdict.evidence != "certain" and not verdict.holder
        if is_for_keras or (is_handed_out and computes_with_keras(check.program, node)):
            return None
        return verdict

    return check.once((node, "verdict"), compute)


def _configures_keras(check: Check, start: State) -> bool:
    """A guess is enough only in a project that imports it: many objects have a `compile`."""
    program = check.program
    if not program.may_have(Effect.CONFIGURES_KERAS):
        return False
    is_imported = any(program.project.uses_name(name, _IMPORTED) for name in keras.NAMES)
    trusted = SUSPECTED if is_imported else PROVEN
    return Sink.CONFIGURES_KERAS in program.flow.uses(start, trusted).seen


def judge_sent(check: Check, starts: Sequence[State]) -> Verdict | None:
    """For what pickles well, and only a spawned worker cannot find."""
    route = hazard(check, starts, [Sink.SENT], trusted=PROVEN)
    return route and verdict_of("certain", route)


def verdict_of(evidence: Evidence, route: Route) -> Verdict:
    steps = [(edge.node, edge.note) for edge in route.edges if edge.node and edge.note]
    if steps and route.event.note.startswith(steps[-1][1]):
        steps.pop()
    steps.append((route.event.node, route.event.note))
    if len(steps) > _LONGEST_TRAIL:
        half = _LONGEST_TRAIL // 2
        steps[half:-half] = [(steps[half][0], f"... and {len(steps) - 2 * half} more steps")]
    return Verdict(evidence, list(dict.fromkeys(steps)), next(iter(route.holders), None))
