"""The rules for Fixit: `enable = ["picklefix.fixit_rules"]` under `[tool.fixit]`."""

from typing import TYPE_CHECKING

from fixit import Invalid, LintRule

from picklefix.fixit_rules.adapter import EngineBacked
from picklefix.rules import RULES
from picklefix.rules.rule import Rule


def _lint_rule(rule: Rule) -> type:
    """`fixit test` runs the examples on the rule's page."""
    members = {
        "__doc__": rule.summary,
        "__module__": __name__,
        "VALID": [after for _, after in rule.examples],
        "INVALID": [Invalid(before, expected_replacement=after) for before, after in rule.examples],
    }
    return type(rule.name, (EngineBacked, LintRule), members)


globals().update({name: _lint_rule(rule) for name, rule in RULES.items()})

if TYPE_CHECKING:

    def __getattr__(name: str) -> type[LintRule]: ...
