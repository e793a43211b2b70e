"""The closing lines of a run, and the table of `--statistics`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from picklefix_cli.outcome import Outcome, safety
from picklefix_cli.terminal import Line
from picklefix_cli.wording import counted, place

_KINDS = {"safe": "fixable", "unsafe": "unsafe", None: "manual"}
_MOST_NAMED = 3
_COLUMNS = ("fixed", *_KINDS.values())


def tally(outcome: Outcome) -> Counter[str]:
    """How many findings are fixed, fixable, unsafe and manual."""
    return sum(_tally_by_rule(outcome).values(), Counter())


def headline(outcome: Outcome) -> str:
    report = outcome.report
    total = len(report.fixed) + len(report.findings)
    since = "" if outcome.since is None else f" since {outcome.since}"
    noun = "new finding" if since else "finding"
    if not total:
        if report.errors:
            return f"No {noun}s{since} in the files that could be handled."
        if not report.files:
            return "No Python files or notebooks to check."
        return f"No {noun}s{since} in {counted(report.files, 'file')}."
    counts = tally(outcome)
    labels = {"fixed": "fixed by the patch"} if outcome.command == "diff" else {}
    parts = [f"{counts[kind]} {labels.get(kind, kind)}" for kind in _COLUMNS if counts[kind]]
    return f"{counted(total, noun)}{since}: {', '.join(parts)}."


def notes(outcome: Outcome) -> Iterator[str]:
    """What was left out, and what to run next."""
    report, counts = outcome.report, tally(outcome)
    if report.rewrites:
        verb = "The patch changes" if outcome.command == "diff" else "Rewrote"
        yield f"{verb} {counted(len(report.rewrites), 'file')}."
    if sharing := sum(finding.fix._copies_share for finding in report.fixed if finding.fix):
        yield (
            f"Deep copies go on sharing the captures of {counted(sharing, 'function')}, as they do "
            "today. If that is a bug, `--unsafe-fixes` gives each copy its own."
        )
    if outcome.command == "check" and (counts["fixable"] or counts["unsafe"]):
        yield "`picklefix diff` shows the fixes and `picklefix fix` applies them."
    if counts["unsafe"] and not outcome.unsafe_fixes:
        yield "Unsafe fixes are used only with `--unsafe-fixes`."
    if outcome.command != "check":
        if clear := outcome.clear():
            verb = "Now" if outcome.command == "fix" else "With the patch,"
            yield f"{verb} clear, as far as the checked source shows: {_listed(clear)}."
        if blocked := outcome.blocked():
            yield f"Still blocked: {_listed(blocked)}."
    if report.hidden:
        yield f"`--all` would show {report.hidden} more, with weaker evidence."
    if behind := outcome.behind_hidden():
        yield f"Classes that hold them: {_listed(behind)}. If you save one: `--for {behind[0]}`."
    if report.unfinished:
        yield f"For {report.unfinished} of those the search was cut off, and may have missed more."
    if report.errors:
        yield f"{counted(len(report.errors), 'file')} could not be handled."
    if outcome.command == "fix" and report.fixed:
        yield "For proof, run the job that failed: `picklefix trace -- python JOB.py`."


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def blocked_phrase(outcome: Outcome) -> str:
    return "is still blocked by" if outcome.command == "fix" else "would stay blocked by"


def closing(outcome: Outcome) -> Iterator[Line]:
    for holder, findings in islice(outcome.blockers().items(), _MOST_NAMED):
        yield [(holder, "bold"), (f" {blocked_phrase(outcome)}:", "yellow")]
        for finding in findings[:_MOST_NAMED]:
            yield f"  {finding.rule} at {place(finding.location)}"
        if len(findings) > _MOST_NAMED:
            yield f"  and {len(findings) - _MOST_NAMED} more"
    settled = not (outcome.report.findings or outcome.report.errors)
    yield [(headline(outcome), "bold green" if settled else "bold")]
    yield from notes(outcome)


def statistics(outcome: Outcome) -> Iterator[Line]:
    by_rule = _tally_by_rule(outcome)
    if not by_rule:
        return
    columns = _COLUMNS[1:] if outcome.command == "check" else _COLUMNS
    yield [("  ".join([*(f"{name:>7}" for name in ("total", *columns)), "rule"]), "bold")]
    for rule, counts in sorted(by_rule.items(), key=lambda item: (-item[1].total(), item[0])):
        numbers = (counts.total(), *(counts[kind] for kind in columns))
        yield "  ".join([*(f"{number:>7}" for number in numbers), rule])


def _tally_by_rule(outcome: Outcome) -> dict[str, Counter[str]]:
    by_rule: dict[str, Counter[str]] = {}
    for finding in outcome.report.fixed:
        by_rule.setdefault(finding.rule, Counter())["fixed"] += 1
    for finding in outcome.report.findings:
        by_rule.setdefault(finding.rule, Counter())[_KINDS[safety(finding)]] += 1
    return by_rule
