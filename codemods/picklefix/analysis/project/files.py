"""The files of a project, and how their imports find each other."""

from __future__ import annotations

import ast
import os
import re
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from picklefix.analysis.lazy.index import Table, WordIndex, has_word
from picklefix.analysis.lazy.mentions import Mentions
from picklefix.analysis.syntax.modules import Module
from picklefix.sources import documents
from picklefix.sources.errors import SourceError

_CLASS_HEADER = re.compile(rb"class +(\w+) *\(([^:]*):")
_STAR_IMPORT = re.compile(rb"import *\*")
_BLOCK_END = rb"\n[ \t]{0,%d}[^\s)]"
_DEF = re.compile(rb"([ \t]*)(?:async +)?def +(\w+)")


class Project:
    """Paths are strings here: a large project compares millions of them.

    A place is the path of a module's file, or of a package's folder.
    """

    def __init__(
        self,
        root: Path,
        contents: Mapping[str, bytes],
        *,
        screen: bool = True,
        tables: Sequence[Table] = (),
    ) -> None:
        self.root = root
        self.contents = dict(sorted(contents.items()))
        self.screen = screen
        self._paths = list(self.contents)
        self._modules: dict[str, Module] = {}
        self._places: dict[tuple[str, str], str | None] = {}
        self._index = WordIndex(searchable_texts(contents), tables)
        self._mentions: dict[str, list[str]] = {}
        self._mentioned: dict[frozenset[str], dict[str, list[str]]] = {}
        self._indexed = dict(self.contents)
        self._edited: dict[str, WordIndex] = {}
        self._matched: dict[tuple[str, str, str], bool] = {}
        self._heirs: dict[frozenset[str], frozenset[str]] = {}
        self._imported: dict[frozenset[str], bool] = {}
        self._folders: set[str] = set()
        for path in self._paths:
            while (
                len(path := os.path.dirname(path)) >= len(str(root)) and path not in self._folders
            ):
                self._folders.add(path)

    def load(self, path: str) -> Module:
        module = self._modules.get(path)
        if module is None:
            document = documents.load(Path(path), self.contents[path])
            module = self._modules[path] = Module(document, whole=not self.screen)
        return module

    def module(self, path: str) -> Module | None:
        """None for a file that cannot be read as Python: it offers no context."""
        try:
            return self.load(path)
        except SourceError:
            return None

    def release(self, path: str) -> None:
        """Drop the text of a file that nothing has parsed: reused memory is much faster."""
        if path in self._modules and not self._modules[path].is_parsed:
            del self._modules[path]

    def show(self, path: str, module: Module) -> None:
        """Let `module` stand for the file."""
        self._modules[path] = module
        if module.document.raw is self._indexed[path]:
            self._edited.pop(path, None)
        else:
            self._edited[path] = WordIndex([_searchable(path, module.document.raw)])

    def update(self, contents: Mapping[str, bytes]) -> bool:
        """Take new contents for some of the files. Tells whether any differed."""
        changed = {path: raw for path, raw in contents.items() if raw != self.contents[path]}
        for path, raw in changed.items():
            self.contents[path] = raw
            self._modules.pop(path, None)
            self._matched.clear()
            self._edited[path] = WordIndex([_searchable(path, raw)])
        return bool(changed)

    def paths_mentioning(self, word: str) -> list[str]:
        if word not in self._mentions:
            self._mentions[word] = [self._paths[n] for n in self._index.mentioning(word)]
        found = self._mentions[word]
        if not self._edited:
            return found
        edited = [path for path, index in self._edited.items() if index.mentioning(word)]
        return sorted([path for path in found if path not in self._edited] + edited)

    def mentioned_in(self, module: Module, words: frozenset[str]) -> Collection[str]:
        path = str(module.path)
        if path in self._edited or not self._index.is_tabled:
            return [word for word in words if has_word(module.text, word)]
        if words not in self._mentioned:
            by_path = self._mentioned[words] = defaultdict(list)
            for word in words:
                for number in self._index.mentioning(word):
                    by_path[self._paths[number]].append(word)
        return self._mentioned[words].get(path, ())

    def paths_under(self, folder: str) -> list[str]:
        first, end = (bisect_left(self._paths, folder + chr(ord(os.sep) + n)) for n in (0, 1))
        return self._paths[first:end]

    def paths_named(self, module: str) -> list[str]:
        """The files of the modules and packages with that last name."""
        return self._by_module_name.get(module, [])

    @cached_property
    def _by_module_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self._paths:
            place = os.path.splitext(path)[0].removesuffix(f"{os.sep}__init__")
            found[os.path.basename(place).rpartition(".")[2]].append(path)
        return found

    def paths_matching(
        self, word: str, template: str = "%s", way: Callable[[Mentions, str], bool] | None = None
    ) -> Iterator[str]:
        """Where code matches, as opposed to a comment. `%s` stands for the word.

        `way` is a quicker test that each match passes, for templates that are asked of many words.
        """
        for path in self.paths_mentioning(word):
            if way and not ((module := self.module(path)) and way(module.mentions, word)):
                continue
            if self.matches(path, word, template):
                yield path

    def matches(self, path: str, word: str, template: str = "%s") -> bool:
        key = path, word, template
        if key not in self._matched:
            module = self.module(path)
            self._matched[key] = bool(module and module.has_in_code(word, template))
        return self._matched[key]

    def search(self, word: str, pattern: re.Pattern[str]) -> Iterator[tuple[Module, re.Match[str]]]:
        """Each match in the code of the files that have the word."""
        for path in self.paths_mentioning(word):
            if (module := self.module(path)) and module.search(pattern):  # which is remembered
                yield from ((module, found) for found in module.search_all(pattern))

    def uses_name(self, word: str, template: str = r"""(?<!["'])%s""") -> bool:
        """By default, as more than the start of a string, such as that of a requirement."""
        return any(self.paths_matching(word, template))

    def imports_any(self, packages: frozenset[str]) -> bool:
        if packages not in self._imported:
            statement = r"(?:from|import(?: [\w., ]+,)?) +%s"
            self._imported[packages] = any(self.uses_name(name, statement) for name in packages)
        return self._imported[packages]

    def star_importing(self, place: str) -> list[str]:
        """The files with a star import that may be of this module or package."""
        name = os.path.basename(place).removesuffix(".py").encode(errors="surrogateescape")
        return sorted({*self._star_imports.get(name, ()), *self._star_imports.get(b"", ())})

    def has_star_import(self, module: Module) -> bool:
        if not self._index.is_tabled:
            return bool(_STAR_IMPORT.search(module.document.raw))
        return str(module.path) in self._star_importers

    @cached_property
    def _star_importers(self) -> set[str]:
        return {path for paths in self._star_imports.values() for path in paths}

    @cached_property
    def _star_imports(self) -> dict[bytes, list[str]]:
        """By the last name before `import *`, which is empty in `from . import *`."""
        found = defaultdict(list)
        for path, raw in self.contents.items():
            for star in _STAR_IMPORT.finditer(raw):
                before = raw[max(star.start() - 200, 0) : star.start()].rstrip()
                found[re.split(rb"[\s.]", before)[-1]].append(path)
        return found

    @cached_property
    def generator_names(self) -> frozenset[str]:
        """The names of the functions that may yield, judged by the text."""
        names: set[str] = set()
        for raw in (self.contents[path] for path in self.paths_mentioning("yield")):
            for found in re.finditer(rb"yield\b", raw):
                before = raw[raw.rfind(b"\n", 0, found.start()) + 1 : found.start()].strip()
                if not before or before.endswith((b"=", b"(", b":", b";", b",", b"return")):
                    names.update(_functions_around(raw, found.start()))
        return frozenset(names - {"__init__"})  # it must return None, so it never yields

    def heir_names(self, bases: frozenset[str]) -> frozenset[str]:
        """The names of the classes that may descend from one of these, judged by the text."""
        if bases not in self._heirs:
            children = dict(self._class_children)
            found = [name for base in bases for name in children.pop(base, ())]
            for name in found:
                found += children.pop(name, ())
            self._heirs[bases] = frozenset(found)
        return self._heirs[bases]

    @cached_property
    def _class_children(self) -> dict[str, list[str]]:
        children = defaultdict(list)
        for raw in self.contents.values():
            for name, bases in _CLASS_HEADER.findall(raw):
                for base in re.findall(rb"\w+", bases):
                    children[base.decode()].append(name.decode())
        return children

    def source_of(self, place: str) -> Module | None:
        path = os.path.join(place, "__init__.py") if place in self._folders else place
        return self.module(path) if path in self.contents else None

    def child(self, place: str, name: str) -> str | None:
        path = os.path.join(place, name)
        if os.path.join(path, "__init__.py") in self.contents:
            return path
        return (
            f"{path}.py"
            if f"{path}.py" in self.contents
            else path
            if path in self._folders
            else None
        )

    def place_of(self, module: Module) -> str:
        return str(module.path.parent if module.path.name == "__init__.py" else module.path)

    def dotted_name(self, module: Module) -> str:
        """Unique in the project, since it starts at the root."""
        place = Path(self.place_of(module).removesuffix(module.path.suffix))
        parts = place.relative_to(self._import_root(str(self.root))).parts
        return ".".join(parts[1:] if parts[:1] == ("src",) and parts[1:] else parts)

    def _import_root(self, folder: str) -> str:
        while os.path.join(folder, "__init__.py") in self.contents and folder != os.sep:
            folder = os.path.dirname(folder)
        return folder

    def imported_place(self, importer: Module, name: str, level: int = 0) -> str | None:
        folder = str(importer.path.parent)
        parts = name.split(".") if name else []
        place: str | None = folder
        for _ in range(level - 1):
            place = folder = os.path.dirname(folder)
        if not level:
            key = folder, parts.pop(0)
            if key not in self._places:
                self._places[key] = self._top_level(*key)
            place = self._places[key]
        for part in parts:
            place = place and self.child(place, part)
        return place

    def from_place(self, importer: Module, statement: ast.ImportFrom) -> str | None:
        return self.imported_place(importer, statement.module or "", statement.level)

    def _top_level(self, folder: str, name: str) -> str | None:
        search = [self._import_root(folder)]
        if name not in sys.stdlib_module_names:
            while len(search[-1]) > len(str(self.root)):
                search.append(os.path.dirname(search[-1]))
            # The file's own folder comes last: it is on the path only if the file is a script.
            search += [str(self.root / "src"), *self._package_roots, folder]
        places = (self.child(root, name) for root in search)
        return next((place for place in places if place), None)

    @cached_property
    def _package_roots(self) -> list[str]:
        return sorted({self._import_root(folder) for folder in self._folders})

    def modules(self, paths: Iterable[str]) -> list[Module]:
        return [module for path in paths if (module := self.module(path))]


def _functions_around(raw: bytes, offset: int) -> Iterator[str]:
    """The defs above an offset, each less indented than the last, until one surely holds it."""
    inner, depth = offset, offset - raw.rfind(b"\n", 0, offset)
    while depth > 1 and (offset := raw.rfind(b"def ", 0, offset)) >= 0:
        header = _DEF.match(raw, raw.rfind(b"\n", 0, offset) + 1)
        if header and len(header[1]) + 1 < depth:
            depth = len(header[1]) + 1
            yield header[2].decode()
            if not re.compile(_BLOCK_END % len(header[1])).search(raw, offset, inner + 1):
                return


def searchable_texts(contents: Mapping[str, bytes]) -> list[bytes]:
    """In the order of a project's word index."""
    return [_searchable(path, contents[path]) for path in sorted(contents)]


def _searchable(path: str, raw: bytes) -> bytes:
    if not path.endswith(".ipynb"):
        return raw
    try:
        return documents.load(Path(path), raw).text.encode(errors="surrogatepass")
    except SourceError:
        return b""
