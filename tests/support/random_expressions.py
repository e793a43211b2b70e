"""Random expressions and signatures for `random_programs`.

Names are typed by their spelling, so that most code runs: `FUNCTIONS` hold functions that take one
integer, and `INTEGERS` hold integers. Both pools are small, so names often shadow each other.
"""

from dataclasses import dataclass, field

INTEGERS = ["a", "b", "c", "d", "e", "k", "n", "__p", "partial", "this"]
FUNCTIONS = ["f", "g", "h", "j", "__q"]


@dataclass
class Place:
    """What the generator knows about the point where it is writing."""

    kind: str = "module"
    depth: int = 0
    names: list = field(default_factory=list)  # probably bound here
    locals: list = field(default_factory=list)  # of this function
    enclosing: list = field(default_factory=list)  # of the functions around it
    declared: list = field(default_factory=list)  # as global or nonlocal
    in_loop: bool = False
    has_self: bool = False

    def inside(self, kind, parameters=()):
        outer = self.locals if self.kind == "function" else []
        return Place(
            kind,
            self.depth + 1,
            names=[*self.names, *parameters],
            locals=list(parameters),
            enclosing=self.enclosing + outer,
            has_self=self.has_self,
        )

    def bind(self, name):
        self.names.append(name)
        if name not in self.declared:
            self.locals.append(name)
        return name


class Expressions:
    def __init__(self, random):
        self.random = random

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def weighted(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]

    def number(self):
        return str(self.random.randrange(1, 90))

    def read(self, place, pool=INTEGERS):
        """Mostly a name that is bound, and a recent one. None if there is none."""
        if self.chance(0.03):
            return self.pick(*pool)
        bound = [name for name in place.names if name in pool]
        return self.pick(*bound[-5:]) if bound else None

    def target(self, place, pool=INTEGERS):
        """Mostly a name that is new, or one that was declared to be written."""
        declared = [name for name in place.declared if name in pool]
        if declared and self.chance(0.7):
            return self.pick(*declared)
        unused = [name for name in pool if name not in place.names]
        return self.pick(*(unused if unused and self.chance(0.75) else pool))

    def atom(self, place):
        if place.has_self and self.chance(0.2):
            return self.pick("self.size", "self.__hidden")
        if "x" in place.names and self.chance(0.25):
            return "x"
        return (self.chance(0.85) and self.read(place)) or self.number()

    def condition(self, place):
        return f"{self.atom(place)} % 2"

    def integer(self, place):
        def atom():
            return self.atom(place)

        forms = {
            atom: 6,
            lambda: f"{atom()} {self.pick('+', '-', '^')} {atom()}": 10,
            lambda: f"({atom()} if {self.condition(place)} else {atom()})": 2,
            lambda: f"({atom()}  # note {self.number()}\n  + {atom()})": 1,
            lambda: f"sum({self.comprehension(place, self.integer)})": 1,
            lambda: f"({self.target(place)} := {atom()})": 0.4,
            lambda: f'len(f"{{{atom()}{self.pick("", "=")}}}")': 0.4,
            lambda: f'len("""\n    text""") + {atom()}': 0.2,
            lambda: self.call(place): 3,
            lambda: f"math.gcd({atom()}, 12)": 4 * ("math" in place.names),
            lambda: f"(log.append({atom()}) or sum(log))": 4 * ("log" in place.names),
        }
        return self.weighted(forms)()

    def call(self, place):
        function = self.read(place, FUNCTIONS)
        return f"{function}({self.arguments(place)})" if function else self.atom(place)

    def arguments(self, place):
        """`tick` gives its argument back, and ends a recursion that goes on for too long."""
        more = self.weighted({"": 14, ", 7": 1, ", k=8": 1, ", *[6, 5]": 0.3})
        return f"tick({self.atom(place)}){more}"

    def comprehension(self, place, element):
        name = self.pick(*INTEGERS)
        inner = place.inside("comprehension", [name])
        clauses = f"for {name} in ({self.atom(place)}, {self.number()})"
        if self.chance(0.15):
            clauses += f" for {inner.bind(self.pick(*INTEGERS))} in (1, {self.atom(inner)})"
        if self.chance(0.15):
            clauses += f" if {self.condition(inner)}"
        opening, closing = self.pick("[]", "[]", "()")
        return f"{opening}{element(inner)} {clauses}{closing}"

    def signature(self, place, annotated=False):
        """A parameter list whose first parameter takes an integer, and the place inside it."""
        names = self.random.sample(INTEGERS, 2)
        if self.chance(0.5):
            names[0] = self.read(place) or names[0]
        names = list(dict.fromkeys(["x", *(n for n in [*names, "k"] if self.chance(0.15))]))
        first = self.pick("x: int", "x: Pair") if annotated else "x"
        rest = [f"{name}={self.default(place, name)}" for name in names[1:]]
        for marker in ("/", self.pick("*", "*args")):
            if self.chance(0.12) and (rest or marker != "*"):
                rest.insert(self.random.randrange(len(rest) + (marker != "*")), marker)
        rest += ["**options"] if self.chance(0.12) else []
        return ", ".join([first, *rest]), place.inside("function", names)

    def default(self, place, name):
        if name in place.names and self.chance(0.7):
            return name
        if self.chance(0.15):
            return self.integer(place)
        return self.pick(self.number(), self.atom(place), f"tick({self.atom(place)})")

    def result(self, place):
        if place.depth < 4 and self.chance(0.15):
            return self.function(place)
        if self.chance(0.04):
            return self.comprehension(place, self.integer)
        return self.integer(place)

    def lambda_(self, place):
        parameters, inner = self.signature(place)
        body = self.result(inner)
        if "**" in parameters:
            body = f"{self.atom(inner)} + sum(options.values())"
        if self.chance(0.03):
            body = f"(yield {body})"
        if self.chance(0.06):
            return f"(lambda {parameters}:  # why {self.number()}\n {body})"
        return f"lambda {parameters}: {body}"

    def function(self, place):
        return (self.chance(0.4) and self.read(place, FUNCTIONS)) or self.lambda_(place)
