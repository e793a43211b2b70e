"""The names that a moved function could have, the best first.

A def keeps its own. A lambda is named for what it does, else for its role. Only where that is
vague or taken do words of the code around it come in.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from picklefix.analysis.program import Program
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    ancestors,
    is_dunder,
    is_in_body,
    parent,
    statement_of,
    targets_of,
)
from picklefix.analysis.syntax.scopes import scope_of
from picklefix.refactor.naming import actions
from picklefix.refactor.naming.hints import label_of, role_of
from picklefix.refactor.naming.words import is_vague, without_verb, words_of

Words = list[str]
_LONGEST = 31  # without the underscore
_ONE_WORD = 8
_LINKS = {"and", "or", "of", "with", "to", "not", "yet", "by", "for", "from", "in", "as", "via"}
_KINDS_OF_CLASS = ("base", "mixin", "abstract")


def for_def(node: Def, *, has_namesakes: bool) -> Iterator[str]:
    own, label = words_of(node.name), words_of(_branch_label(node, flags=has_namesakes))
    if not is_vague(own) and not has_namesakes:
        yield node.name.lstrip("_")
    wishes = [_joined(own, label)] if label else []
    wishes += [_factory(node)] if is_vague(own) else []
    wishes += [*_qualified(node, own), own, *_detailed(node, own), _factory(node)]
    yield from _spelled([wish for wish in wishes if not is_vague(wish)] + [own])


def for_lambda(program: Program, node: ast.Lambda, *, has_other_roles: bool) -> Iterator[str]:
    """`has_other_roles`: an equal lambda, which will share the name, serves another purpose."""
    idiom, action = words_of(actions.idiom(node)), words_of(actions.action(node))
    role = words_of(role_of(program, node))
    label = words_of(label_of(node) or _branch_label(node))
    wishes = [idiom]
    if isinstance(next(iter(targets_of(parent(node))), None), ast.Name) and not has_other_roles:
        wishes.append(role)  # it is a def in all but form
    if has_other_roles:
        wishes.append(action)
    if label and label != role:
        wishes.append(_joined(label, [] if is_vague(role) else role))
    if actions.is_one_step(node) and label != role and role[-1:] != ["hook"]:
        wishes.append(action)
    if isinstance(node.body, ast.Name) and role == words_of(node.body.id):
        wishes.append(["constant", *role])  # or it would have the name of its own parameter
    if is_vague(role) or role == ["lr", "lambda"]:
        wishes.append(_factory(node))
    wishes += [action] if is_vague(role) else [role]
    subject = idiom or (role if not is_vague(role) else action or role or ["fn"])
    wishes += [_joined(label, subject), *_qualified(node, subject)[:1]]
    wishes += _detailed(node, subject)
    wishes += [action, _joined(subject, action), *_qualified(node, subject)]
    yield from _spelled([wish for wish in wishes if not is_vague(wish)] + [subject])


def for_method(class_name: str, stems: list[str], rivals: Iterable[str]) -> Iterator[str]:
    """Each starts with words of the class's name, as none of a rival class would."""
    own, *theirs = map(_class_words, (class_name, *rivals))
    ends = (own[-count:] for count in (1, 2) if len(own) >= count)
    heads = [h for h in (*ends, own[:1]) if h and not any(h[0] in words for words in theirs)]
    # `Standardize` has no word to itself beside `FlatStandardize`, which goes by `flat`.
    heads += [own[:1]] if own and not any(words[:1] == own[:1] for words in theirs) else []
    for stem in stems:
        found = (head + [w for w in stem.split("_") if w not in own] for head in heads)
        names = ("_".join(words) for words, head in zip(found, heads, strict=True) if words != head)
        yield from (name for name in names if len(name) <= _LONGEST)


def _class_words(name: str) -> Words:
    """`CoCa` and `MaMMUT` are one word each, though they split at their capitals."""
    words = [word for word in words_of(name) if word not in _KINDS_OF_CLASS]
    return ["".join(words)] if len(name) <= _ONE_WORD and len("".join(words[-1:])) < 3 else words


def for_receiver(node: Closure) -> list[str]:
    """What to call the `self` that it captures, outside the class: `head` for a `BoxHead`."""
    words = [word for word in words_of(scope_of(node).class_name) if word not in _KINDS_OF_CLASS]
    nouns = [word for word in words if word.isalpha() and len(word) > 2]
    return [*nouns[-1:], "owner"]


def _spelled(wishes: list[Words]) -> Iterator[str]:
    """Those that are too long come last, cut down to their last words, which say the most."""
    stems = ["_".join(wish) for wish in wishes if wish]
    yield from (stem for stem in stems if len(stem) <= _LONGEST)
    for stem in (stem for stem in stems if len(stem) > _LONGEST):
        yield stem[-_LONGEST - 1 :].partition("_")[2] or stem


def _joined(first: Words, second: Words) -> Words:
    return [word for word in first if word not in second] + second


def _detailed(node: Closure, subject: Words) -> list[Words]:
    return [words_of("_".join(_joined(subject, words_of(word)))) for word in actions.details(node)]


def _factory(node: Closure) -> Words:
    """`step_decay` for what `make_step_decay` returns, bare or wrapped."""
    scope = scope_of(node)
    if not isinstance(scope.node, Def) or is_dunder(scope.name):
        return []
    if isinstance(node, Def):
        parts = (part for value in scope.returns for part in ast.walk(value))
        is_returned = any(getattr(part, "id", None) == node.name for part in parts)
    else:
        is_returned = isinstance(statement_of(node), ast.Return)
    words = without_verb(words_of(scope.name))
    return words if is_returned and not is_vague(words) else []


def _qualified(node: Closure, subject: Words) -> list[Words]:
    """The subject after words of the class or function around it: as many as fit, at first."""
    scopes = [s for s in scope_of(node).chain() if isinstance(s.node, Def | ast.ClassDef)]
    wholes, starts, ends = list[Words](), list[Words](), list[Words]()
    for scope in (scope for scope in reversed(scopes) if not is_dunder(scope.name)):
        words = [word for word in without_verb(words_of(scope.name)) if word not in subject]
        words = [word for word in words if word not in _KINDS_OF_CLASS and word != "test"]
        wholes.append(words)
        # The first words tell `BertTrainStep` from `T5TrainStep`.
        starts += [words[:count] for count in range(min(len(words), 3), 0, -1)]
        ends += [words[count:] for count in range(len(words))]
    parts = (part for part in (*wholes, *starts, *ends) if not is_vague(part))
    found = [part + subject for part in parts if _LINKS.isdisjoint([part[0], part[-1]])]
    return sorted(found, key=lambda wish: len("_".join(wish)) > _LONGEST)


def _branch_label(node: ast.AST, *, flags: bool = False) -> str:
    """`soft` under `if kind == "soft":`, and with `flags` also under `if config.soft:`."""
    for above in ancestors(node):
        match above:
            case ast.If(test=ast.Compare(ops=[ast.Eq()], comparators=[ast.Constant(str(label))])):
                is_plain = label.isascii() and len(label) < 20 and not label.startswith("__")
                return label if is_plain and is_in_body(node, above) else ""
            case ast.If(test=ast.Attribute(attr=flag)) if flags and is_in_body(node, above):
                return flag.removeprefix("use_") if flag.isascii() else ""
            case ast.If() | ast.FunctionDef() | ast.ClassDef():
                break
    return ""
