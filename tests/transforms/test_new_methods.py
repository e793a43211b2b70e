"""New methods and helpers take on the style of the file that gets them."""

import pytest

from picklefix.analysis.program import Program
from picklefix.analysis.project.files import Project
from picklefix.analysis.project.versions import Versions
from picklefix.frameworks import Knowledge
from picklefix.model.settings import Settings
from picklefix.refactor.context import Check
from picklefix.refactor.methods.planner import NewCode
from picklefix.transforms.apply import apply


def planned(tmp_path, source, *plans):
    path, settings = str(tmp_path / "module.py"), Settings()
    project = Project(tmp_path, {path: source.encode()}, screen=True, tables=())
    module = project.load(path)
    program = Program(project, Knowledge(settings))
    check = Check(program, module, settings, Versions(project, settings))
    fixes = []
    for plan in plans:
        cls = module.scope.declare("A").bindings[0]
        code = NewCode(check, cls)
        plan(code, cls)
        fixes.append(code.changes)
    return apply(module.document, fixes, 88)[0].raw.decode()


def method(code, cls):
    anything = code.imported("typing.Any")
    code.add_methods(cls, f'def f(self, n: int = 1) -> dict[str, {anything}]:\n    return "n"')


def helper(code, cls):
    code.add_helper("_Helper", lambda name: f"class {name}:\n    size = 1")


BARE = '    def f(self, n=1):\n        return "n"\n'
STYLES = {
    "pass": ("class A:\n    pass\n", f"class A:\n{BARE}"),
    "one line": ("class A: ...\n", f"class A:\n{BARE}"),
    "one line with code": ("class A: x = 1  # c", f"class A:\n    x = 1  # c\n\n{BARE[:-1]}"),
    "comment ends a method": (
        "class A:\n    def g(self):\n        pass\n        # c\n\n\nb = 1\n",
        f"class A:\n    def g(self):\n        pass\n        # c\n\n{BARE}\n\nb = 1\n",
    ),
    "tabs, CRLF and single quotes": (
        "class A:\r\n\tx = 'a'\r\n",
        "class A:\r\n\tx = 'a'\r\n\r\n\tdef f(self, n=1):\r\n\t\treturn 'n'\r\n",
    ),
    "typed": (
        "import os\n\n\nclass A:\n    def g(self) -> list[int]: ...\n",
        "import os\nfrom typing import Any\n\n\nclass A:\n    def g(self) -> list[int]: ...\n\n"
        '    def f(self, n: int = 1) -> dict[str, Any]:\n        return "n"\n',
    ),
    "typed for an older Python": (
        "from typing import Any\nclass A:\n    def g(self) -> int: ...\n",
        "from typing import Any\nclass A:\n    def g(self) -> int: ...\n\n"
        '    def f(self, n: int = 1) -> "dict[str, Any]":\n        return "n"\n',
    ),
}


@pytest.mark.parametrize(("before", "after"), STYLES.values(), ids=STYLES)
def test_method_follows_the_file(tmp_path, before, after):
    assert planned(tmp_path, before, method) == after


def test_a_class_gets_the_methods_of_one_fix_in_a_pass(tmp_path):
    assert planned(tmp_path, "class A:\n    pass\n", method, method) == f"class A:\n{BARE}"


def test_a_helper_is_written_once(tmp_path):
    once = planned(tmp_path, "class A: ...\n", helper, helper)
    assert once == "class _Helper:\n    size = 1\n\n\nclass A: ...\n"
    assert planned(tmp_path, once, helper) == once


def test_a_helper_leaves_its_namesake_alone(tmp_path):
    after = planned(tmp_path, "class _Helper:\n    size = 2\n\n\nclass A: ...\n", helper)
    assert "class _Helper2:\n    size = 1\n" in after
