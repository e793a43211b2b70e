"""The scope analysis agrees with the compiler's own `symtable`."""

import ast
import symtable
import sys
import warnings
from collections import Counter
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from picklefix.analysis.syntax.modules import Module
from picklefix.sources import documents
from random_programs import random_program
from standard_library import standard_library

IMPLICIT = {".0", "__class__", "__classdict__", "__conditional_annotations__"}


class WithPlainScopes(ast.NodeTransformer):
    """Newer compilers inline comprehensions, and give annotations and generics their own scopes."""

    def visit(self, node):
        node = self.generic_visit(node)
        if getattr(node, "type_params", None):
            node.type_params = []
        for field in ("annotation", "returns") if sys.version_info >= (3, 14) else ():
            if getattr(node, field, None):
                setattr(node, field, ast.Constant(0))
        if isinstance(node, ast.ListComp | ast.SetComp):
            return ast.GeneratorExp(node.elt, node.generators)
        if isinstance(node, ast.DictComp):
            return ast.GeneratorExp(ast.Tuple([node.key, node.value]), node.generators)
        if type(node).__name__ == "TypeAlias":
            return ast.Assign([node.name], ast.Constant(0), lineno=0)
        return node


def compiler_scopes(table):
    for child in table.get_children():
        if child.get_type() != "annotation":
            symbols = [s for s in child.get_symbols() if s.get_name() not in IMPLICIT]
            local = frozenset(s.get_name() for s in symbols if s.is_local())
            free = frozenset(s.get_name() for s in symbols if s.is_free())
            yield isinstance(child, symtable.Class), local, free
            yield from compiler_scopes(child)


def our_scopes(module):
    module.units()
    for scope in module.scope.descendants()[1:]:
        local = scope.variables.keys() - IMPLICIT
        hidden = {name for name, kind in scope.declared.items() if kind is ast.Global}
        free = scope.free.keys() - local - hidden - IMPLICIT
        yield scope.kind == "class", frozenset(local), frozenset(free)


def disagreements(source):
    """The scopes that only one of the two has, each as its kind, its locals and its captures."""
    if sys.version_info >= (3, 12):
        source = ast.unparse(WithPlainScopes().visit(ast.parse(source)))
    theirs = Counter(compiler_scopes(symtable.symtable(source, "<source>", "exec")))
    ours = Counter(our_scopes(Module(documents.load(Path("source.py"), source.encode()))))
    return [*(theirs - ours), *(ours - theirs)]


@given(st.randoms(use_true_random=True))
def test_generated_programs(random):
    assert disagreements(random_program(random)) == []


def test_standard_library():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = {path: disagreements(source) for path, source in standard_library()}
    assert len(results) > 10
    assert {path: found for path, found in results.items() if found} == {}
