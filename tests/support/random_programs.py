"""Random programs whose closures escape into the list `KEPT`, and are called later."""

import warnings
from dataclasses import replace

from random_expressions import FUNCTIONS, INTEGERS, Expressions, Place

_QUIET = """\
class Quiet:
\tdef __enter__(self): return 5
\tdef __exit__(self, *error): return True"""
_LATER_CALLS = ["4", "4, 9", "4, k=2", "x=4", "4, a=1, self=2", "*[4, 9, 3]"]
_OBSERVATIONS = [
    "{0}.mark = 1; SEEN.append({0}.mark)",
    "SEEN.append({0} in KEPT)",
    "SEEN.append({0}.__name__)",
    "SEEN.append({0}.__code__.co_argcount)",
    "SEEN.append(isinstance({0}, types.FunctionType))",
    "SEEN.append(type('Made', (), {{'method': {0}}})().method(1))",
    "SEEN.append(copy.deepcopy({0})(1))",
    "SEEN.extend(map({0}, [1], [2]))",
    "SEEN.append('{0}' in locals())",
]
# What a program gets at its top, if it mentions the key.
_PRELUDES = {
    "Quiet": _QUIET,
    "Base": "class Base:\n\tdef base(self): return 70",
    "@counted": "def counted(function):\n\tSEEN.append(0)\n\treturn function",
    "types.": "import types",
    "suppress": "from contextlib import suppress",
    "copy.": "import copy",
}


def random_program(random):
    """A module that compiles, in a random style of indentation and line ends."""
    while True:
        source = "\n".join(Statements(random).module()) + random.choice(["\n"] * 7 + [""])
        source = source.replace("\t", random.choice(["    "] * 4 + ["  ", "\t"]))
        source = source.replace("\n", random.choice(["\n"] * 10 + ["\r\n", "\r"]))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                compile(source, "<random>", "exec")
        except SyntaxError:  # a walrus or a declaration where the language allows none
            continue
        return source


def indented(lines):
    return [f"\t{line}" for line in lines]


def attempted(line):
    return ["try:", f"\t{line}", "except Exception as error:", "\tSEEN.append(type(error))"]


class Statements(Expressions):
    """Each method gives lines, indented with tabs."""

    def module(self):
        place = Place()
        lines = ["KEPT = []", *self.assignment(place)]
        if self.chance(0.25):
            lines += self.block(place, 2)
        lines += self.pick(self.factory, self.factory, self.holder)(place)
        if self.chance(0.2):
            lines += self.block(place, 1)
        for arguments in self.random.sample(_LATER_CALLS, self.pick(0, 1, 1, 2)):
            call = attempted(f"SEEN.append(kept({arguments}))")
            lines += ["for kept in KEPT[:8]:", *indented(call)]
        if self.chance(0.1):
            lines += ["SEEN.append(len(set(KEPT)))"]
        text = "\n".join(lines)
        return [code for key, code in reversed(_PRELUDES.items()) if key in text] + lines

    def factory(self, place):
        names = self.random.sample(INTEGERS, 2)
        inner = place.inside("function", names)
        body = self.block(inner, self.pick(1, 2, 3, 4)) + self.ending(inner)
        if self.chance(0.1):
            body += [f"yield {self.function(inner)}", *self.block(inner, 1)]
            use = "KEPT.extend(make(start, 6))"
        else:
            body += [f"return {self.function(inner)}"]
            use = "KEPT.append(make(start, 6))"
        header = f"def make({', '.join(names)}):"
        return [header, *indented(body), "for start in (1, 2):", *indented(attempted(use))]

    def holder(self, place):
        name = self.pick(*INTEGERS)
        inner = replace(place.inside("function", [name]), has_self=True)
        body = [f"self.size = self.__hidden = {name}", *self.block(inner, self.pick(1, 2, 3))]
        body += [f"self.apply = {self.function(inner)}", *self.ending(inner)]
        if inherits := self.chance(0.2):
            inherited = self.pick(
                "super().base()", "__class__.base(self)", "super(Holder, self).base()"
            )
            body += [f"KEPT.append(lambda x, self=self: {inherited} + {self.atom(inner)})"]
        body += ["self.size += 3"] if self.chance(0.3) else []
        method = [f"def __init__(self, {name}):", *indented(body)]
        use = attempted("KEPT.append(Holder(start).apply)")
        header = "class Holder(Base):" if inherits else "class Holder:"
        return [header, *indented(method), "for start in (1, 2):", *indented(use)]

    def ending(self, place):
        return self.keep(place) if self.chance(0.5) else []

    def block(self, place, length=None):
        lines = []
        for _ in range(length or self.pick(1, 1, 2)):
            if self.chance(0.08):
                lines.append(self.pick("", f"# remark {self.number()}"))
            lines += self.statement(place)
        return lines

    def suite(self, header, place, **changes):
        lines = self.block(replace(place, depth=place.depth + 1, **changes))
        is_simple = not any(line.startswith(("\t", "#")) or not line for line in lines)
        if is_simple and self.chance(0.1):
            return [f"{header}: {'; '.join(lines)}"]
        return [f"{header}:", *indented(lines)]

    def statement(self, place):
        nesting = max(3 - place.depth, 0) / 2
        forms = {
            self.assignment: 6,
            self.keep: 4,
            self.observe: 1.5,
            self.named_lambda: 2,
            self.jump: 1,
            self.rare_binding: 1.5,
            self.definition: 7 * nesting,
            self.recursion: 0.8 * nesting,
            self.branch: 1.5 * nesting,
            self.loop: 2 * nesting,
            self.try_: 1.2 * nesting,
            self.with_: 0.6 * nesting,
            self.match: 0.5 * nesting,
            self.class_: 0.6 * nesting,
        }
        return self.weighted(forms)(place)

    def assignment(self, place):
        value, declared = self.integer(place), [n for n in place.declared if n in INTEGERS]
        if self.chance(0.6 if declared else 0.1) and (name := self.read(place)):
            return [f"{place.bind(self.pick(*declared or [name]))} += {value}"]
        name = place.bind(self.target(place))
        return [
            self.weighted({"{} = {}": 8, "{}: int = {}": 1, "{}, _ = {}, 0": 1}).format(name, value)
        ]

    def rare_binding(self, place):
        if self.chance(0.6):
            name, line = self.pick(("math", "import math"), ("log", "log = [1]"))
            place.bind(name)
            return [line]
        name = self.read(place) or "a"
        forms = ["del {}", "{}: int", "from string import digits as _; {} = 3"]
        return [self.pick(*forms, "from errno import EPERM as {}").format(name)]

    def keep(self, place):
        if self.chance(0.15):
            return [f"KEPT.extend({self.comprehension(place, self.lambda_)})"]
        forms = {"KEPT.append({})": 8, "KEPT.extend({{'op': {}}}.values())": 1, "keep({})": 1}
        return [self.weighted(forms).format(self.function(place))]

    def observe(self, place):
        function = self.read(place, FUNCTIONS)
        if function and self.chance(0.4):
            return [self.pick(*_OBSERVATIONS).format(function)]
        return [f"SEEN.append({self.call(place)})"]

    def named_lambda(self, place):
        value = self.lambda_(place)
        return [f"{place.bind(self.target(place, FUNCTIONS))} = {value}"]

    def jump(self, place):
        jumps = ["raise KeyError", *["break", "continue"] * 2 * place.in_loop]
        if place.kind == "function":
            jumps.append(f"return {self.result(place)}")
        if place.depth > 1 and self.chance(0.3):
            return [self.pick(*jumps)]
        return [f"if {self.condition(place)}:", f"\t{self.pick(*jumps)}"]

    def definition(self, place):
        name = self.target(place, FUNCTIONS)
        parameters, inner = self.signature(place, annotated=self.chance(0.1))
        body = ['"""Says\n\tnothing."""'] if self.chance(0.05) else []
        body += self.declarations(inner)
        later = self.target(place) if self.chance(0.15) else None
        inner.names += [later] if later else []
        body += self.block(inner) if inner.declared or self.chance(0.5) else []
        body += [f"{self.weighted({'return': 9, 'yield': 1})} {self.result(inner)}"]
        keyword = "async def" if self.chance(0.04) and "yield" not in body[-1] else "def"
        lines = ["Pair = tuple[int, int]"] if "Pair" in parameters else []
        lines += ["@counted"] if self.chance(0.03) else []
        lines += [f"{keyword} {place.bind(name)}({parameters}):", *indented(body)]
        lines += [f"{place.bind(later)} = {self.number()}"] if later else []
        return lines + ([f"KEPT.append({name})"] if self.chance(0.5) else [])

    def declarations(self, place):
        lines = []
        for keyword, names in (("nonlocal", place.enclosing), ("global", INTEGERS)):
            free = [name for name in names if name not in place.locals + place.declared]
            if free and self.chance(0.2 if keyword == "nonlocal" else 0.05):
                place.declared.append(self.pick(*free))
                lines.append(f"{keyword} {place.declared[-1]}  # shared {self.number()}")
        return lines

    def recursion(self, place):
        """One function that calls itself, or two that call each other."""
        names = self.random.sample(FUNCTIONS, self.pick(1, 2))
        lines = []
        for name, other in zip(names, reversed(names), strict=True):
            parameters, inner = self.signature(place)
            value = f"{other}(tick(x - 1)) + 1 if x % 4 else {self.integer(inner)}"
            if self.chance(0.2):
                lines += [f"{name} = lambda {parameters}: {value}"]
            else:
                lines += [f"def {name}({parameters}):", f"\treturn {value}"]
            if self.chance(0.15):
                lines += self.pick(self.assignment, self.definition)(place)
        return [*lines, f"KEPT.append({self.pick(*map(place.bind, names))})"]

    def otherwise(self, place, probability):
        return self.suite("else", place) if self.chance(probability) else []

    def branch(self, place):
        lines = self.suite(f"if {self.condition(place)}", place)
        if self.chance(0.2):
            lines += self.suite(f"elif {self.condition(place)}", place)
        return lines + self.otherwise(place, 0.5)

    def loop(self, place):
        if self.chance(0.25):
            header = f"while {self.pick('tick(0) or more()', 'more()')}"
        else:
            values = self.pick("(1, 2)", f"range({self.atom(place)} % 3)")
            header = f"for {place.bind(self.target(place))} in {values}"
        return self.suite(header, place, in_loop=True) + self.otherwise(place, 0.15)

    def try_(self, place):
        lines = self.suite("try", place)
        if self.chance(0.3):
            return lines + self.suite("finally", place)
        alias = f" as {self.target(place)}" if self.chance(0.3) else ""
        lines += self.suite(f"except (KeyError, NameError){alias}", place)
        lines += self.otherwise(place, 0.2)
        return lines + (self.suite("finally", place) if self.chance(0.2) else [])

    def with_(self, place):
        if self.chance(0.5):
            return self.suite("with suppress(Exception)", place)
        return self.suite(f"with Quiet() as {place.bind(self.target(place))}", place)

    def match(self, place):
        subject = f"match [{self.atom(place)} % 2, {self.atom(place)}]:"
        cases = []
        for pattern in (self.pick("[0, {}]", "[1, int() as {}]"), self.pick("[_, {}]", "_")):
            guard = f" if {self.condition(place)}" if self.chance(0.2) else ""
            name = place.bind(self.target(place))
            cases += self.suite(f"case {pattern.format(name)}{guard}", place)
        return [subject, *indented(cases)]

    def class_(self, place):
        inner = place.inside("class")
        body = self.block(inner)
        form = self.pick("staticmethod({})", "{}")
        body += [f"member = {form.format(self.function(inner))}"]
        use = self.pick("KEPT.append(Space.member)", "SEEN.append(Space().member())")
        return ["class Space:", *indented(body), use]
