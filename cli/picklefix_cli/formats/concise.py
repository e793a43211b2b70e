"""One line per finding: `path:line:column: Rule message`."""

from collections.abc import Iterator

from picklefix.model.findings import Finding
from picklefix_cli.outcome import Outcome
from picklefix_cli.terminal import Line
from picklefix_cli.wording import place


def render(outcome: Outcome) -> Iterator[Line]:
    return map(heading, outcome.report.findings)


def heading(finding: Finding) -> list[tuple[str, str]]:
    return [
        (f"{place(finding.location)}: ", "bold"),
        (finding.rule, "bold red"),
        (f" {finding.message}", ""),
    ]
