"""The text of a module that is made of statements from another."""

from __future__ import annotations

import re

from picklefix.model.plans import NewModule
from picklefix.transforms.layout import Layout

_DEFINITION = re.compile(r"@|(?:async +)?def |class ")


def module_text(layout: Layout, plan: NewModule) -> str:
    text, was_definition = "".join(f"{line}\n" for line in plan.header), False
    for number, span in enumerate(plan.statements):
        start, end = layout.block(span)
        is_definition = bool(_DEFINITION.match(layout.text, span.start))
        own_gap = min(layout.blank_lines_before(start), 1) if number else 1
        gap = layout.gap if is_definition or was_definition else own_gap
        text += "\n" * (gap if text else 0) + layout.code(start, end).rstrip("\n") + "\n"
        was_definition = is_definition
    return text.replace("\n", layout.document.newline)
