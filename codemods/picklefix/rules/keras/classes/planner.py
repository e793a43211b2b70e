"""Plans the fix for a class: what it lacks, and no more."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from picklefix.analysis.syntax.nodes import Def, is_private, statement_of, walk_body
from picklefix.analysis.syntax.scopes import module_of, scope_of, variable_of
from picklefix.frameworks import keras_classes
from picklefix.model.findings import Fix
from picklefix.model.plans import Change, InsertLines, Span, Wait
from picklefix.refactor.context import NoFix
from picklefix.refactor.methods.planner import NewCode
from picklefix.refactor.naming.free_names import free_name
from picklefix.refactor.placement import placement
from picklefix.refactor.replacing import has_own_lines, must_come_first
from picklefix.rules.keras import config_methods
from picklefix.rules.keras.classes import building, signatures
from picklefix.rules.keras.classes.argument_values import ArgumentValues, Form
from picklefix.rules.keras.classes.constructors import Kept
from picklefix.rules.keras.classes.custom_class import CustomClass
from picklefix.rules.keras.classes.needs import listed, needs_of
from picklefix.rules.keras.classes.preconditions import WRITE_IT, risks_of
from picklefix.rules.keras.registration import KerasNames, loader_advice
from picklefix.rules.keras.saving import saving

_PROBED = r"""(?:has|get)attr\(.*["']%s["']"""  # as in a walk over the layers that have a `rate`


class Planner:
    def __init__(self, cls: CustomClass) -> None:
        self._cls, self._check, self._needs = cls, cls.check, needs_of(cls)
        self._risks = risks_of(cls)
        self._code = NewCode(cls.check, cls.node)
        before = placement(cls.check, cls.node)
        self._names = KerasNames(cls.check, cls.base.spelling, cls.version, before, is_loaded=True)
        self._changes: list[Change] = []
        self._below: list[Change] = []  # after the class, and so after its new methods
        self._steps: list[str] = []

    def plan(self, *, registers: bool) -> Fix:
        check, cls = self._check, self._cls
        if registers:
            self._register()
        for opening in self._needs.openings:
            self._changes += signatures.opened(check, self._code, opening)
        self._steps += ["pass `**kwargs` to its base"] * bool(self._needs.openings)
        if methods := [
            *self._build(registers=registers),
            *self._get_config(),
            *self._from_config(),
        ]:
            self._code.add_methods(cls.node, "\n\n".join(methods))
        # What a base gains in this pass changes what the class needs.
        bases = (base.node for base in cls.ancestors if base.scope.module is check.module)
        starts = (check.module.span(base).start for base in bases)
        waits = [Wait(Span(start, start + len("class"))) for start in starts]
        *others, last = self._steps
        steps = f"{', '.join(others)} and {last}" if others else last
        advice = f" {loader_advice(check)}" if registers else ""
        return Fix(
            f"{steps[0].upper()}{steps[1:]}.{advice}",
            "; ".join(dict.fromkeys([*self._risks, *self._names.risks])),
            (*waits, *self._names.imports, *self._changes, *self._code.changes, *self._below),
        )

    def _register(self) -> None:
        cls, span = self._cls, self._check.module.span(self._cls.node)
        is_bare = cls.base.kind in keras_classes.BY_BARE_NAME and cls.version.major == 2
        if is_bare and saving(self._check).uses_hdf5:
            name = f"{signatures.quote_of(self._check)}{cls.name}{signatures.quote_of(self._check)}"
            line = f"{self._names.utility('get_custom_objects')}()[{name}] = {cls.name}"
            self._below.append(InsertLines(span, ("", "", line), after=True))
            self._risks.append(
                f"Keras 2 finds it in an HDF5 file by the bare name `{cls.name}`, which would then "
                "stand for this class in every model that the process loads"
            )
        else:
            self._changes.append(InsertLines(span, (f"@{self._names.decorator(cls.name)}",)))
        self._steps.append(f"register `{cls.name}`")

    def _build(self, *, registers: bool) -> Iterator[str]:
        cls = self._cls
        if not (unbuilt := building.unbuilt(cls)):
            return
        if method := building.build_method(cls, unbuilt):
            self._steps.append("add `build`")
            if cls.version.is_assumed and not saving(self._check).uses_only_archives:
                self._risks.append("on Keras 2, `build` would change the names of the weights")
        else:
            method = building.tracing_method(cls, unbuilt[0], self._names)
            self._steps.append("add `build_from_config`")
            if cls.version.is_assumed:
                self._risks.append("on Keras 2, `build_from_config` would fail")
            if not registers:
                self._risks.append("a model that was saved before its first call would not load")
        yield method

    def _get_config(self) -> Iterator[str]:
        cls, needs = self._cls, self._needs
        entries = {values.argument.name: self._entry(values) for values in needs.missing}
        own = [m for m in cls.config.methods if scope_of(m) is cls.scope]
        if own and entries:
            self._changes.append(self._extended(own[0], entries))
            self._steps.append(f"add {listed([*entries])} to `get_config`")
        elif entries or needs.lacks_method:
            inherits = bool(cls.base.keys or cls.config.methods or not cls.base.is_root)
            yield config_methods.get_config(self._code, entries, inherits=inherits)
            self._steps.append("add `get_config`")

    def _extended(self, method: Def, entries: dict[str, str]) -> Change:
        check, nodes = self._check, list(walk_body(method))
        items = config_methods.entries_code(entries, signatures.quote_of(check))
        written = self._cls.config.entries.values()
        displays = [n for n in nodes if isinstance(n, ast.Dict) and n.keys and n.keys[-1]]
        for display in displays:
            is_always_run = statement_of(display) in method.body
            if is_always_run and display.values[-1] in written:
                return signatures.appended(check, display.values[-1], items, display.keys[-1])
        returned = next(n.value for n in nodes if isinstance(n, ast.Return) and n.value)
        source = check.module.source(returned)
        source = f"({source})" if isinstance(returned, ast.BinOp) else source
        return signatures.replaced(check, returned, f"{{**{source}, {', '.join(items)}}}")

    def _entry(self, values: ArgumentValues) -> str:
        usable = filter(self._is_usable, values.final)
        kept = min(usable, key=lambda each: bool(each.lookup), default=None)
        value = f"self.{kept.store.attr if kept else self._stored(values)}"
        if kept and kept.lookup:
            return f"{self._names.member(kept.lookup.rpartition('.')[2], 'serialize')}({value})"
        return self._converted(values, value, "serialize")

    def _is_usable(self, kept: Kept) -> bool:
        """A private name means another attribute in a subclass, and what one copy of Keras has
        looked up, another cannot write."""
        spellings = {kept.lookup.rpartition(".")[0], self._cls.base.spelling} - {""}
        majors = {self._check.keras_version(spelling).major for spelling in spellings}
        return not is_private(kept.store.attr) and (len(spellings) == 1 or majors == {3})

    def _converted(self, values: ArgumentValues, value: str, verb: str) -> str:
        if values.form is Form.PLAIN:
            return value
        if values.form is Form.OBJECT:
            return f"{self._names.utility(f'{verb}_keras_object')}({value})"
        function = self._names.member("layers", verb)
        is_one = values.form is Form.LAYER
        return f"{function}({value})" if is_one else f"[{function}(item) for item in {value}]"

    def _stored(self, values: ArgumentValues) -> str:
        """Keeps an argument in a new attribute, and gives its name."""
        check, cls, given = self._check, self._cls, values.argument
        method = given.constructor.node
        body = [statement for statement in method.body if not must_come_first(statement)]
        calls = [s for s in map(statement_of, given.constructor.base_calls) if s in body]
        rebinding = [b for b in variable_of(given.node).bindings if b is not given.node]
        is_after = calls and all(
            check.module.position(b) > check.module.position(calls[0]) for b in rebinding
        )
        place = calls[0] if is_after else body[0]
        # One more attribute with a layer would move its weights in the file.
        is_editable = module_of(method) is check.module and has_own_lines(check, place)
        if values.has_layers or not is_editable:
            reason = f"the constructor at {check.where(method)} does not keep `{given.name}`"
            raise NoFix(reason, "Keep it in an attribute of its own, then run picklefix again.")
        relatives = check.program.references.family(cls.scope).seen
        code = " ".join(each.module.source(each.node) for each in relatives)
        taken = {*re.findall(r"""self(?:\.|, ["'])(\w+)""", code)}
        taken.update(name for each in relatives for name in each.variables)
        is_probed = check.program.project.uses_name(given.name, _PROBED)
        is_plain = cls.base.is_root and not given.name.startswith("_") and not is_probed
        wishes = [given.name] if is_plain else []
        name = free_name([*wishes, f"given_{given.name}"], taken | keras_classes.TAKEN_ATTRIBUTES)
        line = f"{method.args.args[0].arg}.{name} = {given.name}"
        self._changes.append(InsertLines(check.module.span(place), (line,), after=bool(is_after)))
        return name

    def _from_config(self) -> Iterator[str]:
        cls, unrestored = self._cls, self._needs.unrestored
        if not unrestored:
            return
        if "from_config" in cls.scope.variables:
            name = unrestored[0].argument.name
            raise NoFix(f"its `from_config` would not restore `{name}`", WRITE_IT)
        tuples = [values.argument.name for values in unrestored if values.must_stay_a_tuple]
        restored = {
            name: self._converted(values, f'config["{name}"]', "deserialize")
            for values in unrestored
            if (name := values.argument.name) not in tuples
        }
        yield config_methods.from_config(
            self._code,
            cls.name,
            restored,
            tuples,
            may_lack_keys=bool(cls.descendants),
            inherits=bool(self._needs.restorers),
        )
        self._steps.append("add `from_config`")
