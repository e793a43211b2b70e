"""What is known of each framework. Every module here with a `TABLE` takes part."""

from __future__ import annotations

import importlib
import pkgutil
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from typing import Generic, TypeVar

from picklefix.frameworks.schema import Call, Effect, Framework, Launcher, Variant
from picklefix.model.settings import Settings

Entry = TypeVar("Entry")


class Patterns(Generic[Entry]):
    """Entries by dotted name, where the most specific pattern wins."""

    def __init__(self, entries: Iterable[tuple[str, Entry]]) -> None:
        self._by_pattern: dict[str, list[Entry]] = defaultdict(list)
        for names, entry in entries:
            for name in names.split():
                self._by_pattern[name].append(entry)
        wild = sorted((p for p in self._by_pattern if "*" in p[1:]), key=len, reverse=True)
        self._wild = [pattern.partition("*")[::2] for pattern in wild]
        self._best: dict[str, str] = {}

    def pattern(self, name: str) -> str:
        """Empty when nothing matches."""
        if name not in self._best:
            wild = (f"{a}*{b}" for a, b in self._wild if name.startswith(a) and name.endswith(b))
            exact = (p for p in (name, f"*.{name.rpartition('.')[2]}") if p in self._by_pattern)
            self._best[name] = next(exact, None) or next(wild, "")
        return self._best[name]

    def get(self, name: str) -> list[Entry]:
        return self._by_pattern.get(self.pattern(name), [])

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", " ".join(self._by_pattern)))

    @cached_property
    def last_words(self) -> frozenset[str]:
        words = (pattern.rpartition(".")[2].removesuffix("()") for pattern in self._by_pattern)
        return frozenset(words) - {"*"}


class Knowledge:
    """The tables and the user's additions, merged for look-up."""

    def __init__(self, settings: Settings) -> None:
        self._user_classes = set(settings.saved_classes)
        self.has_user_classes = bool(self._user_classes)
        tables = [*_tables(), Framework(saved_classes=" ".join(settings.saved_classes))]
        self._aliases = {old: new for table in tables for old, new in table.aliases.items()}
        self._canonical: dict[str, str] = {}
        user_calls = [
            *(Call(self.canonical(name), Effect.PICKLES) for name in settings.sinks),
            *(Call(self.canonical(name)) for name in settings.harmless),
        ]
        self.has_user_calls = bool(user_calls)
        calls = [call for table in tables for call in table.calls]
        self._all_calls = [*calls, *user_calls]
        self.user_calls = Patterns((call.names, call) for call in user_calls)
        self._calls = Patterns((call.names, call) for call in calls)
        self._saved = Patterns((table.saved_classes, True) for table in tables)
        self._unpickled = Patterns((table.unpickled_classes, True) for table in tables)
        self._seldom_saved = Patterns((table.seldom_saved_classes, True) for table in tables)
        self._unrelated = Patterns((table.unrelated_classes, True) for table in tables)
        self.saved_under = {
            name: keyword
            for table in tables
            for keyword, names in table.saved_under.items()
            for name in names.split()
        }
        self.checkpoint_hooks = _words(table.checkpoint_hooks for table in tables)
        self.receiver_methods = Patterns((c.names, c) for c in calls if c.on == "self").last_words
        self.chosen = settings.for_classes
        self.saved_words = _words(table.saved_words for table in tables)
        self.saved_methods = _words(table.saved_methods for table in tables)
        self.running_words = _words(table.running_words for table in tables)
        self.export_words = _words(table.export_words for table in tables)
        self.driven_names = _words(table.driven_names for table in tables)
        self.result_methods = _words(table.result_methods for table in tables)
        self.fingerprint_methods = {
            name: _words([t.packages]) for t in tables for name in t.fingerprint_methods.split()
        }
        self.handles = Patterns((n, kind) for table in tables for kind, n in table.handles.items())
        self.remade = Patterns((entry.names, entry) for table in tables for entry in table.remade)
        self.wrappers = Patterns((f"{t.wrappers} {t.modes}", True) for t in tables)
        self.compilers = Patterns((table.compilers, True) for table in tables)
        self.modes = Patterns((table.modes, True) for table in tables)
        self.iterated = Patterns((table.iterated, True) for table in tables)
        self.shared = Patterns((table.shared, True) for table in tables)
        self.inheritable = Patterns((table.inheritable, True) for table in tables)
        self.launchers = Patterns((each.names, each) for t in tables for each in t.launchers)
        self.drivers = Patterns(pair for table in tables for pair in table.drivers.items())
        self.driven_methods = _words(hooks for t in tables for hooks in t.drivers.values())
        self.launcher_words = frozenset(
            word for table in tables for each in table.launchers for word in _launcher_words(each)
        )
        renamed = (old for old, new in self._aliases.items() if self.launchers.get(new))
        self.launcher_names = self.launchers.last_words | {n.rpartition(".")[2] for n in renamed}
        self.savers = Patterns(pair for table in tables for pair in table.savers.items())
        self.loaders = Patterns(pair for table in tables for pair in table.loaders.items())
        self.conduct = Patterns((n, kind) for table in tables for kind, n in table.conduct.items())
        self.stateful = Patterns((table.stateful, True) for table in tables)
        self.immutable = Patterns((table.immutable, True) for table in tables)
        self.variants: dict[str, list[Variant]] = defaultdict(list)
        for variant in (variant for table in tables for variant in table.variants):
            self.variants[variant.name].append(variant)
        configured = (*settings.sinks, *settings.saved_classes, *settings.harmless)
        self.packages = _words(t.packages for t in tables) | {n.split(".")[0] for n in configured}
        self.machine_learning = _words(t.packages for t in tables if t.machine_learning)
        self.modules = _words(table.modules for table in tables)
        self.streams = _words(table.streams for table in tables)
        self.fluent_methods = _words(table.fluent_methods for table in tables)
        self.call_methods = _words(table.call_methods for table in tables)
        self.unpickled_attributes = _words(table.unpickled_attributes for table in tables)
        self.tool_words = _words(table.tool_words for table in tables)
        self.part_methods = _words(table.part_methods for table in tables)
        self.wrapped_attributes = _words(table.wrapped_attributes for table in tables)
        self.mutating_methods = _words(table.mutating_methods for table in tables)
        self.reading_methods = _words(table.reading_methods for table in tables)
        self.view_makers = _words(table.view_makers for table in tables)
        self.mapped_memory = _words(table.mapped_memory for table in tables)
        self.drawing_methods = _words(table.drawing_methods for table in tables)
        self.mutating_functions = _words(table.mutating_functions for table in tables)
        self.implicit_callers = _words(table.implicit_callers for table in tables)
        self.iterator_wrappers = _words(table.iterator_wrappers for table in tables)
        self.sampled_classes = tuple(_words(table.sampled_classes for table in tables))
        self.extensible = Patterns((n, is_so) for t in tables for is_so, n in t.extensible.items())
        self.tensor_classes = Patterns((table.tensor_classes, True) for table in tables)
        self.changing_dicts = Patterns((table.changing_dicts, True) for table in tables)
        self.state_classes = Patterns((table.state_classes, True) for table in tables)
        self.verbatim_classes = Patterns((table.verbatim_classes, True) for table in tables)
        self.reassigning_classes = Patterns((table.reassigning_classes, True) for table in tables)
        self.plain_data = Patterns((table.plain_data, True) for table in tables)
        self.plain_decorators = Patterns((table.plain_decorators, True) for table in tables)
        self.sampler_classes = tuple(_words(table.sampler_classes for table in tables))
        self.plain_state = Patterns((table.plain_state, True) for table in tables)
        self.pipelines = Patterns((table.pipelines, True) for table in tables)
        self.hooked_state = Patterns((table.hooked_state, True) for table in tables)
        self.getstate_since = Patterns(pair for t in tables for pair in t.getstate_since.items())
        self.record_bases = _words(table.record_bases for table in tables)
        self.closed_layers = Patterns(pair for t in tables for pair in t.closed_layers.items())
        self.data_types = _words(table.data_types for table in tables)
        self.dict_makers = Patterns((table.dict_makers, True) for table in tables)
        self.records_arguments = _words(table.records_arguments for table in tables)
        self.pass_through = _words(
            c.names for c in calls if Effect.RETURNS in c.effect and c.on == "0"
        )
        self.called_methods = self._calls.last_words | self.user_calls.last_words

    def canonical(self, name: str) -> str:
        if name not in self._canonical:
            result = ""
            for part in re.findall(r"\.?[^.(]+|\(\)", name):
                result, seen = result + part, set()
                while result in self._aliases and result not in seen:
                    seen.add(result)
                    result = self._aliases[result]
            self._canonical[name] = result
        return self._canonical[name]

    def calls(self, name: str) -> list[Call]:
        """What a call does with its arguments; empty for unknown code."""
        if configured := self.user_calls.get(name):
            return configured
        listed = self._calls.pattern(name)
        for keepers, keeps in (
            (self._saved, self.is_saved),
            (self._seldom_saved, self.is_seldom_saved),
        ):
            if keeps(name) and listed != name and len(listed) <= len(keepers.pattern(name)):
                return [Call(name, Effect.KEEPS)]
        return self._calls.get(name)

    def spellings(self, effects: Effect) -> set[tuple[str, ...]]:
        """Code that makes a call with one of the effects has all the words of one of these.

        The last word is the name of what is called.
        """
        calls = (call for call in self._all_calls if call.effect & effects)
        return {spelling for call in calls for spelling in _spellings(call)}

    def is_saved(self, name: str) -> bool:
        return _matches_class(self._saved, name) and self._listing(name) is self._saved

    def is_seldom_saved(self, name: str) -> bool:
        return (
            _matches_class(self._seldom_saved, name) and self._listing(name) is self._seldom_saved
        )

    def is_unpickled(self, name: str) -> bool:
        return bool(self._unpickled.pattern(name)) and self._listing(name) is self._unpickled

    def _listing(self, name: str) -> Patterns[bool]:
        """Of the three lists of classes, the one with the most specific pattern for the name."""
        lists = self._saved, self._seldom_saved, self._unpickled
        return max(lists, key=lambda each: (each.pattern(name) == name, len(each.pattern(name))))

    def are_unrelated(self, one: str, other: str) -> bool:
        patterns = {self._unrelated.pattern(one), self._unrelated.pattern(other)}
        return len(patterns) == 2 and "" not in patterns

    def is_user_class(self, name: str) -> bool:
        return name in self._user_classes


def _matches_class(patterns: Patterns[bool], name: str) -> bool:
    pattern = patterns.pattern(name)
    is_class = "(" not in name and name.rpartition(".")[2].lstrip("_")[:1].isupper()
    return pattern == name or (bool(pattern) and is_class)


@cache
def _spellings(call: Call) -> set[tuple[str, ...]]:
    names = call.names.split()
    for _ in range(2):  # an alias of an alias: `torch.multiprocessing.get_context().Pool`
        ends = ((name, end.start()) for name in set(names) for end in re.finditer(r"[.(]|$", name))
        names += [old + name[at:] for name, at in ends for old in _old_names().get(name[:at], ())]
    values = call.when.values if call.when else ()
    needed = values if values and all(isinstance(v, str) for v in values) else [""]
    return {_key_words(f"{value}") + _key_words(name) for name in set(names) for value in needed}


@cache
def _old_names() -> dict[str, list[str]]:
    """The aliases and variants, by the name that the tables use."""
    found = defaultdict(list)
    for table in _tables():
        for old, new in [*table.aliases.items(), *((v.name, v.result) for v in table.variants)]:
            found[new].append(old)
    return found


@cache
def _key_words(name: str) -> tuple[str, ...]:
    """The package and the last name: those between may be skipped by a shorter import."""
    whole = re.sub(r"\w*\*\w*", "", name)
    words = [word for word in re.findall(r"\w+", whole) if not word.startswith("__")]
    return tuple(word for word in [*words[:1], *words[-1:]] if word != "builtins")


def _launcher_words(launcher: Launcher) -> list[str]:
    """Code that makes one has one of these: the rarest of what it cannot do without."""
    if launcher.when and None not in launcher.when.values:
        return [str(value) for value in launcher.when.values]
    names = launcher.names.split()
    is_specific = not any(name.startswith("*") for name in names)
    return (
        [name.rpartition(".")[2] for name in names] if is_specific else launcher.count.split()[:1]
    )


def _words(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(word for text in texts for word in text.split())


@cache
def _tables() -> list[Framework]:
    names = (module.name for module in pkgutil.iter_modules(__path__, f"{__name__}."))
    modules = map(importlib.import_module, names)
    return [module.TABLE for module in modules if hasattr(module, "TABLE")]
