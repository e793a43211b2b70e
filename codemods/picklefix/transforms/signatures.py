"""A parameter list that can be edited and laid out again."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import libcst as cst

from picklefix.transforms.layout import Layout, on_one_line
from picklefix.transforms.respell import normalized
from picklefix.transforms.snippets import comments_in, print_node


@dataclass
class Parameter:
    name: str  # with its stars; "/" and "*" stand for themselves
    annotation: str = ""
    default: str = ""
    comments: list[str] = field(default_factory=list)

    @property
    def identifier(self) -> str:
        return normalized(self.name.lstrip("*"))

    def __str__(self) -> str:
        declared = f"{self.name}: {self.annotation}" if self.annotation else self.name
        equals = " = " if self.annotation else "="
        return f"{declared}{equals}{self.default}" if self.default else declared


def quoted(layout: Layout, code: str) -> str:
    code = on_one_line(code) or code
    plain = layout.quote not in code and "\n" not in code and "\\" not in code
    return f"{layout.quote}{code}{layout.quote}" if plain else repr(code)


def requoted(layout: Layout, code: str) -> str:
    """What `ast.unparse` wrote, with the file's quotes."""
    return code if '"' in code else code.replace("'", layout.quote)


class Signature:
    def __init__(self, layout: Layout, function: cst.FunctionDef | cst.Lambda) -> None:
        self._layout = layout
        nodes = function.params.children
        self.parameters = [self._read(node) for node in nodes]
        self.returns = ""
        self.opening: list[str] = []  # comments after the opening bracket
        self.exploded = False  # a trailing comma keeps the parameters on lines of their own
        if isinstance(function, cst.FunctionDef):
            self.opening = comments_in(function.whitespace_before_params)
            self.returns = self._code(function.returns and function.returns.annotation)
            self.exploded = bool(nodes) and isinstance(getattr(nodes[-1], "comma", None), cst.Comma)

    def _code(self, node: cst.CSTNode | None) -> str:
        return print_node(self._layout, node) if node else ""

    def _read(self, node: cst.CSTNode) -> Parameter:
        if not isinstance(node, cst.Param):
            marker = "/" if isinstance(node, cst.ParamSlash) else "*"
            return Parameter(marker, comments=comments_in(node))
        return Parameter(
            (node.star if isinstance(node.star, str) else "") + node.name.value,
            self._code(node.annotation and node.annotation.annotation),
            self._code(node.default),
            comments_in(node.equal, node.comma, node.whitespace_after_param),
        )

    def _index(self, *prefixes: str) -> int:
        found = (n for n, p in enumerate(self.parameters) if p.name.startswith(prefixes))
        return next(found, len(self.parameters))

    def has(self, prefix: str) -> bool:
        return self._index(prefix) < len(self.parameters)

    def prepend(self, names: Sequence[str]) -> None:
        # Positional-only, so that `**kwargs` can still take a keyword of the same name.
        slash = ["/"] if names and self.has("**") and not self.has("/") else []
        self.parameters[:0] = map(Parameter, [*names, *slash])

    def append(self, parameters: Sequence[Parameter], *, keyword_only: bool = False) -> None:
        end = self._index("**")
        star = [Parameter("*")] if keyword_only and parameters and self._index("*") >= end else []
        self.parameters[end:end] = [*star, *parameters]

    def set_defaults(self, names: Collection[str], default: str) -> None:
        for parameter in self.parameters:
            if parameter.identifier in names:
                parameter.default = default

    def annotate(self, annotations: Mapping[str, str]) -> None:
        for parameter in self.parameters:
            added = requoted(self._layout, annotations.get(parameter.identifier, ""))
            parameter.annotation = added or parameter.annotation
        self.returns = requoted(self._layout, annotations.get("return", "")) or self.returns

    def quote(self, names: Collection[str]) -> None:
        for parameter in self.parameters:
            if parameter.identifier in names and parameter.annotation:
                parameter.annotation = quoted(self._layout, parameter.annotation)
        if "return" in names:
            self.returns = quoted(self._layout, self.returns)

    def require_by_keyword(self) -> None:
        """Only a keyword-only parameter can lack a default after one that has it."""
        positional = self.parameters[: self._index("*")]
        defaulted = next((n for n, p in enumerate(positional) if p.default), len(positional))
        required = [p for p in positional[defaulted:] if not p.default and p.name != "/"]
        if required:
            self.parameters = [p for p in self.parameters if p.name != "*"]
            self.parameters.insert(self.parameters.index(required[0]), Parameter("*"))

    def for_lambda(self) -> str:
        return ", ".join(map(str, self.parameters))

    def header(self, head: str, indent: str = "") -> str:
        """`head(...):`, for a statement at that indentation, printed without it."""
        tail = f") -> {self.returns}:" if self.returns else "):"
        if not self.opening and not any(parameter.comments for parameter in self.parameters):
            items = list(map(str, self.parameters))
            layout, exploded = self._layout, self.exploded
            return "\n".join(
                layout.bracket_lines(f"{head}(", items, tail, indent, exploded=exploded)
            )
        lines = ["  ".join([f"{head}(", *self.opening])]
        lines += ["  ".join([f"{self._layout.indent}{p},", *p.comments]) for p in self.parameters]
        return "\n".join([*lines, tail])

    def applied_to(self, function: cst.FunctionDef, name: str, indent: str = "") -> cst.FunctionDef:
        keyword = "async def" if function.asynchronous else "def"
        generics = self._code(function.type_parameters)
        header = cst.parse_statement(self.header(f"{keyword} {name}{generics}", indent) + " pass")
        return cst.ensure_type(header, cst.FunctionDef).with_changes(
            body=function.body,
            leading_lines=function.leading_lines,
            decorators=function.decorators,
            lines_after_decorators=function.lines_after_decorators,
        )
