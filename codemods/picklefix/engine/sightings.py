"""Matches the culprits that `trace` saw at run time to nodes of the source."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection

from picklefix.analysis.syntax.modules import Module
from picklefix.analysis.syntax.nodes import Closure, Def, statement_of
from picklefix.model.findings import Sighting
from picklefix.rules.rule import Candidate, Verdict

Sighted = Callable[[str, Candidate], Verdict | None]  # the evidence for a rule's candidate


def _verdict(node: ast.AST) -> Verdict:
    return Verdict("certain", [(node, "failed when the program ran")])


def anywhere(sightings: Collection[Sighting]) -> Sighted:
    """For a text that was edited since, where the caller tells the sites apart."""
    rules = {rule for sighting in sightings for rule in sighting.rules}

    def judge(rule: str, candidate: Candidate) -> Verdict | None:
        # A fix may leave its site as it was and cure it elsewhere, as a new `__getstate__` does.
        # Only the rule's own verdict notices that.
        own = candidate.verdict
        remains = rule in rules and (isinstance(own, Verdict) or own())
        return _verdict(candidate.node) if remains else None

    return judge


def matcher(module: Module, sightings: Collection[Sighting]) -> Sighted:
    """For the text that the program ran from."""

    def lines(node: ast.AST) -> range:
        if isinstance(node, Def | ast.ClassDef):
            first = min(module.position(part)[0] for part in (node, *node.decorator_list))
            return range(first, module.location(node).line + 1)
        if isinstance(node, ast.Lambda):
            return range(module.location(node).line, module.location(node).line + 1)
        start, end = module.span(statement_of(node))
        return range(module.document.position(start)[0], module.document.position(end)[0] + 1)

    def encloses(node: ast.AST, sighting: Sighting) -> bool:
        if not sighting.inside or not isinstance(node, Closure):
            return True
        offset = module.offset(*sighting.inside)
        if isinstance(node, Def):
            below_header = sighting.inside[0] > lines(node)[-1]
            return below_header or offset >= module.span(node.body[0]).start
        bodies = [module.span(n.body) for n in ast.walk(node) if isinstance(n, ast.Lambda)]
        return [start <= offset < end for start, end in bodies] == [True] + [False] * (
            len(bodies) - 1
        )

    def judge(rule: str, candidate: Candidate) -> Verdict | None:
        for node in (candidate.node, *candidate.also_at):
            seen = (s for s in sightings if rule in s.rules and s.line in lines(node))
            if any(encloses(node, sighting) for sighting in seen):
                return _verdict(node)
        return None

    return judge
