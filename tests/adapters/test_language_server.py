"""Fixit's language server, driven as an editor drives it."""

import json
import subprocess
import sys
import threading

import pytest

import picklefix
from commandline import HEALTHY, MODEL, Project

FIXIT = '[tool.fixit]\nroot = true\nenable = ["picklefix.fixit_rules"]\ndisable = ["fixit.rules"]'


class Editor:
    def __init__(self, server):
        self._server = server

    def send(self, method, params, **identity):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **identity})
        self._server.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        self._server.stdin.flush()

    def receive(self):
        headers = {}
        while line := self._server.stdout.readline().strip():
            headers.update([line.split(b": ")])
        return json.loads(self._server.stdout.read(int(headers[b"Content-Length"])))


@pytest.fixture
def editor(tmp_path):
    command = [sys.executable, "-m", "fixit", "lsp"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as server:
        watchdog = threading.Timer(600, server.kill)  # a silent server must not hang the suite
        watchdog.start()
        yield Editor(server)
        watchdog.cancel()
        server.kill()


def test_unsaved_text_is_checked_and_fixed(tmp_path, editor):
    project = Project(tmp_path, {"a.py": HEALTHY, "b.py": HEALTHY}, FIXIT)
    uris = [(tmp_path / name).as_uri() for name in ("a.py", "b.py")]
    editor.send("initialize", {"capabilities": {}, "rootUri": tmp_path.as_uri()}, id=1)
    assert editor.receive()["result"]["capabilities"]["documentFormattingProvider"]

    for uri in uris:
        opened = {"uri": uri, "languageId": "python", "version": 1, "text": MODEL}
        editor.send("textDocument/didOpen", {"textDocument": opened})
    for _ in uris:
        [diagnostic] = editor.receive()["params"]["diagnostics"]
        assert diagnostic["code"] == "UnpicklableLambda"
        assert diagnostic["range"]["start"] == {"line": 6, "character": 21}

    document, options = {"uri": uris[0], "version": 2}, {"tabSize": 4, "insertSpaces": True}
    editor.send("textDocument/formatting", {"textDocument": document, "options": options}, id=2)
    [edit] = editor.receive()["result"]
    assert edit["newText"] == picklefix.fix_source(MODEL)

    changes = [{"text": edit["newText"]}]
    editor.send("textDocument/didChange", {"textDocument": document, "contentChanges": changes})
    assert editor.receive()["params"]["diagnostics"] == []
    assert project.read("a.py") == HEALTHY.encode()
