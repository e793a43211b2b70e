"""The output formats, and that users' text stays text in each."""

import json
import os
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from commandline import BLOCKED, LOCKED, LOOP, MODEL, Project

ODD_NAME = "[bold]a%0A,b::c|`d`<i>\n::warning::é.py"
CLEAR_SCREEN = "\x1b[2J"
if os.name == "nt":  # its file names cannot hold the other characters
    ODD_NAME, CLEAR_SCREEN = "[bold]a%0A,b`d`#é.py", "\x9b2J"
ODD_SOURCE = MODEL.replace("x * gain", 'x + "```` | </td><b>[/red] \x1b[2J\x9b\u202e"')


def test_concise(tmp_path):
    project = Project(tmp_path, {"pkg/net.py": MODEL})
    [finding] = project.findings()
    result = project.picklefix("check", "--output-format", "concise")
    assert result.out == f"pkg/net.py:7:22: UnpicklableLambda {finding['message']}\n"
    assert "1 fixable" in result.err


def test_json(tmp_path):
    wide = MODEL.replace("self.scale", "self.缩放")
    files = {"a/bad.py": "def (:\n", "a/cache.py": LOCKED, "a/ladder.py": LOOP, "net.py": wide}
    result = Project(tmp_path, files).picklefix("check", "..", "--output-format=json", cwd="a")
    document = json.loads(result.out)
    assert result.code == 2
    assert [error["path"] for error in document["errors"]] == ["bad.py"]
    manual, unsafe, safe = document["findings"]
    assert [manual["fix"], unsafe["fix"], safe["fix"]] == [None, "unsafe", "safe"]
    assert manual["advice"] and unsafe["fix_risk"] and safe["fix_description"]
    expected = {"path": "../net.py", "line": 7, "column": 19, "holder": "net.Net", "cell": None}
    assert {key: safe[key] for key in expected} == expected


def test_json_of_fix_lists_what_was_fixed(tmp_path):
    result = Project(tmp_path, {"cache.py": BLOCKED}).picklefix("fix", "--output-format=json")
    document = json.loads(result.out)
    assert [finding["rule"] for finding in document["fixed"]] == ["UnpicklableLambda"]
    assert [finding["rule"] for finding in document["findings"]] == ["UnpicklableAttribute"]


def test_github(tmp_path):
    project = Project(tmp_path, {ODD_NAME: ODD_SOURCE, "bad.py": "def (:\n"})
    finding, error = project.picklefix("check", "--output-format=github").out.splitlines()
    _, command, message = finding.split("::", 2)
    properties = dict(pair.split("=") for pair in command.removeprefix("error ").split(","))
    assert unquote(properties["file"]) == ODD_NAME
    assert (properties["line"], properties["col"]) == ("7", "22")
    assert "\nevidence: certain\n" in unquote(message)
    assert error.startswith("::error title=picklefix,file=bad.py::")


def test_sarif(tmp_path):
    project = Project(tmp_path, {ODD_NAME: ODD_SOURCE})
    [finding] = project.findings()
    project.write({"bad.py": "def (:\n"})
    document = json.loads(project.picklefix("check", "--output-format=sarif").out)
    [run] = document["runs"]
    [result] = run["results"]
    rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    physical = result["locations"][0]["physicalLocation"]
    assert document["version"] == "2.1.0"
    assert rule["id"] == result["ruleId"] == "UnpicklableLambda"
    assert "UnpicklableLambda" in rule["help"]["markdown"]
    assert unquote(physical["artifactLocation"]["uri"]) == ODD_NAME
    assert (physical["region"]["startLine"], physical["region"]["startColumn"]) == (7, 22)
    trail = [step["message"] for step in finding["trail"]]
    assert [related["message"]["text"] for related in result["relatedLocations"]] == trail
    assert run["invocations"][0]["executionSuccessful"] is False


def parse_markdown(text):
    return MarkdownIt("commonmark").enable("table").parse(text)


def test_markdown_holds_the_tables_and_the_patch(tmp_path):
    project = Project(tmp_path, {"cache.py": BLOCKED})
    result = project.picklefix("diff", "--output-format=markdown")
    tokens = parse_markdown(result.out)
    assert result.code == 1
    assert sum(token.type == "table_open" for token in tokens) == 2
    assert [t.content for t in tokens if t.type == "fence"] == [project.picklefix("diff").out]
    assert "`cache.Cache` would stay blocked by UnpicklableAttribute" in result.out


def test_markdown_cannot_be_broken_out_of(tmp_path):
    project = Project(tmp_path, {ODD_NAME: ODD_SOURCE, f"bad {ODD_NAME}": "def (:\n"})
    tokens = parse_markdown(project.picklefix("diff", "--output-format=markdown").out)
    inline = [child for token in tokens for child in token.children or []]
    assert not [token for token in tokens + inline if token.type.startswith(("html", "link"))]
    assert [token.type for token in tokens].count("fence") == 1 and tokens[-1].type == "fence"
    cells = [tokens[index + 1] for index, token in enumerate(tokens) if token.type == "td_open"]
    assert cells[0].children[0].content == ODD_NAME.replace("\n", "\\n") + ":7:22"
    assert cells[1].content == "UnpicklableLambda"


@pytest.mark.parametrize("output_format", ["full", "concise", "json", "github", "gitlab", "sarif"])
def test_control_characters_are_spelled_out(tmp_path, output_format):
    project = Project(
        tmp_path, {CLEAR_SCREEN + ODD_NAME: ODD_SOURCE, f"{CLEAR_SCREEN}.py": "def (:\n"}
    )
    result = project.picklefix("check", "--output-format", output_format)
    printed = result.out + result.err
    assert "UnpicklableLambda" in printed
    assert not set(printed) & set("\x1b\x9b\u202e")
    assert not [line for line in printed.splitlines() if line.startswith("::warning")]


def test_carets_line_up_under_tabs_and_wide_characters(tmp_path):
    source = MODEL.replace("    ", "\t").replace("self.scale", "self.缩放")
    lines = Project(tmp_path, {"net.py": source}).picklefix("check").out.splitlines()
    assert lines[1:3] == [
        "  7 |         self.缩放 = lambda x: x * gain",
        "    |                     ^^^^^^^^^^^^^^^^^^",
    ]


def test_a_very_long_line_is_cut_around_the_culprit(tmp_path):
    source = MODEL.replace("= lambda x: x * gain", f"= [{'0, ' * 500}lambda: 1{', 0' * 500}]")
    _, code, carets, *_ = Project(tmp_path, {"net.py": source}).picklefix("check").out.splitlines()
    assert len(code) < 200
    assert code[carets.index("^") : len(carets)] == "lambda: 1"
