"""Every rule is documented and has fixtures, and the examples on its page are true."""

import pytest

from archives import FIXTURES, fix, write_files
from picklefix.rules import RULES


@pytest.mark.parametrize("name", RULES)
def test_every_rule_has_a_page(name):
    page = RULES[name].page
    assert page.startswith(f"# {name}\n")
    assert "\n## " in page and "```" in page


@pytest.mark.parametrize("name", RULES)
def test_every_rule_has_fixtures(name):
    assert list((FIXTURES / "pairs" / name).glob("*.txt"))


# SavedFromMain needs a second script and makes a third file: tests/engine/test_new_files.py.
@pytest.mark.parametrize("name", sorted(RULES.keys() - {"SavedFromMain"}))
def test_the_examples_show_what_the_rule_does(name, tmp_path):
    examples = RULES[name].examples
    assert examples
    for before, after in examples:
        write_files(tmp_path, {"snippet.py": before})
        report = fix(tmp_path, {})
        assert {finding.rule for finding in report.fixed} == {name}
        assert (tmp_path / "snippet.py").read_text("utf-8") == after
