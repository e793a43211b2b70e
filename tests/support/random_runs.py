"""Runs a program from `random_programs`, and describes all that can be seen of it."""

import inspect
import io
import itertools
import pickle
import re
import sys
import types
import warnings
from contextlib import contextmanager
from functools import partial

_MODULE = "random_program"
_MOST_TICKS = 40


class Run:
    def __init__(self, source):
        self.module = types.ModuleType(_MODULE)
        self.ticks, self.seen, self.given = 0, [], []
        more = partial(next, iter([True, True, False] * 10), False)
        vars(self.module).update(SEEN=self.seen, tick=self.tick, more=more, keep=self.given.append)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            code = compile(source, _MODULE, "exec")
        self.ending = self.outcome(exec, code, vars(self.module))

    def tick(self, value):
        self.ticks += 1
        if self.ticks > _MOST_TICKS:
            raise OverflowError
        return value

    def outcome(self, function, *args, depth=0, **kwargs):
        try:
            return self.describe(function(*args, **kwargs), depth + 1)
        except Exception as error:
            return type(error).__name__

    def describe(self, value, depth=0):
        """Plain data that is equal for values that behave alike."""
        if isinstance(value, type | int | str | None):
            return value
        if inspect.iscoroutine(value):
            try:
                value.send(None)
            except StopIteration as stop:
                return "coroutine", self.describe(stop.value, depth + 1)
        if depth > 3:
            return "deep"
        if isinstance(value, list | types.GeneratorType):
            return [self.describe(item, depth + 1) for item in itertools.islice(value, 8)]
        if callable(value):
            return [self.outcome(value, 3, depth=depth), self.outcome(value, 2, k=5, depth=depth)]
        return type(value).__name__

    def behaviour(self):
        """What the program saw, and what the functions that it kept do now."""
        results = [self.ending]
        for values in (self.module.KEPT, self.given, self.seen):
            for value in values[:20]:
                self.ticks = 0
                results.append(self.outcome(lambda value=value: value))
        return results

    @contextmanager
    def _importable(self):
        sys.modules[_MODULE] = self.module
        try:
            yield
        finally:
            del sys.modules[_MODULE]

    def reload_functions(self):
        """Pickles what the program kept. Returns the lines of the local functions that are in it.

        If all of it could be pickled, the loaded copy takes its place.
        """
        stream = io.BytesIO()
        pickler = _SparingPickler(stream, self.module)
        with self._importable():
            pickler.dump((self.module.KEPT, self.given))
            local_lines = set(pickler.local_lines)
            pickler.dump(self.seen)  # it shares what the kept functions captured
            if pickler.is_complete:
                unpickler = pickle.Unpickler(io.BytesIO(stream.getvalue()))
                self.module.KEPT[:], self.given[:] = unpickler.load()
                self.seen[:] = unpickler.load()
        return local_lines


class _SparingPickler(pickle.Pickler):
    """Goes on past the values that no pickler takes."""

    def __init__(self, stream, module):
        super().__init__(stream)
        self.module, self.is_complete, self.local_lines = module, True, set()

    def persistent_id(self, value):
        if inspect.isfunction(value):
            if getattr(self.module, value.__qualname__, None) is value:
                return None
            # The others are members of a class, or module-level defs that a later one replaced.
            if re.search(r"(^|<locals>\.)<lambda>$|<locals>\.\w+$", value.__qualname__):
                self.local_lines.add(value.__code__.co_firstlineno)
        elif type(value).__name__ not in ("generator", "coroutine", "Space", "Made"):
            return None
        self.is_complete = False
        return "left out"
