"""`python -m libcst.tool codemod --no-format -x picklefix.libcst_command.PicklefixCommand PATH`"""

from __future__ import annotations

import argparse
from pathlib import Path

import libcst as cst
from libcst.codemod import CodemodCommand, CodemodContext

from picklefix import cst_modules
from picklefix.model.findings import STRONGEST_FIRST, UsageError


class PicklefixCommand(CodemodCommand):
    DESCRIPTION = "Rewrite the code that stops a model, dataset or task from being saved."

    @staticmethod
    def add_args(arg_parser: argparse.ArgumentParser) -> None:
        arg_parser.add_argument(
            "--min-evidence", choices=STRONGEST_FIRST, help="The weakest evidence to act on."
        )
        arg_parser.add_argument(
            "--unsafe-fixes",
            action=argparse.BooleanOptionalAction,
            help="Also use fixes that change behaviour.",
        )
        arg_parser.add_argument(
            "--form", choices=("auto", "partial", "class"), help="What a closure becomes."
        )

    def __init__(self, context: CodemodContext, **settings: object) -> None:
        super().__init__(context)
        self._options = {name: value for name, value in settings.items() if value is not None}

    def transform_module_impl(self, tree: cst.Module) -> cst.Module:
        path = Path(self.context.filename).resolve() if self.context.filename else None
        source = cst_modules.exact_source(tree.bytes, path)
        report = cst_modules.run(source, path, self._options, rewrite=True)
        if report.errors:
            raise UsageError(report.errors[0].message)
        for finding in report.findings:
            where = f"{finding.location.line}:{finding.location.column}"
            self.warn(f"{where}: {finding.rule} {cst_modules.describe(finding)}")
        if report.rewrites:
            return cst_modules.parse(report.rewrites[0].after)
        return cst_modules.printing_as(source, tree)  # the tool writes back even an unchanged tree
