"""The names that a moved function could have, the best first.

A def keeps its own. A lambda is named for what it does, else for its role. Only where that is
vague or taken do words of the code around it come in.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Iterator

from picklefix.analysis.program import Program
from picklefix.analysis.syntax.captures import captures_of
from picklefix.analysis.syntax.nodes import (
    Closure,
    Def,
    ancestors,
    call_of,
    is_dunder,
    is_in_body,
    last_name,
    parent,
    statement_of,
    targets_of,
    walk,
)
from picklefix.analysis.syntax.scopes import Scope, scope_of, variable_of
from picklefix.refactor.naming import actions
from picklefix.refactor.naming.hints import label_of, role_of
from picklefix.refactor.naming.words import is_generic, is_vague, without_verb, words_of

Words = list[str]
_LONGEST = 31  # without the underscore
_ONE_WORD = 8
_LINKS = {"and", "or", "of", "with", "to", "not", "yet", "by", "for", "from", "in", "as", "via"}
_ANY_HOOK = (["forward", "hook"], ["forward", "pre", "hook"])
_KINDS_OF_CLASS = ("base", "mixin", "abstract")


def for_def(program: Program, node: Def, *, has_namesakes: bool, is_shared: bool) -> Iterator[str]:
    """`is_shared`: an equal def will get the name too, so the code around it must not show."""
    own, label = words_of(node.name), words_of(_branch_label(node, flags=has_namesakes))
    factory, is_weak = _factory(node), is_vague(own) or is_generic(own) or _is_a_kind(node, own)
    if not is_weak and not has_namesakes:
        yield node.name.lstrip("_")
    if is_shared and not is_vague(own):
        yield from _spelled([own, *_detailed(node, own)])
    if own == ["init"] and len(factory) == 1:
        factory = own + factory  # `init_env` in `make_env`; a bare `env` would read as a value
    subject = factory if factory and is_vague(own) else own
    wishes = [_joined(subject, label)] if label else []
    if has_namesakes and _is_one_of_many(scope_of(node)):
        wishes += _qualified(node, factory[-1:] if is_vague(own) else own, by_class=True)[:1]
    if is_vague(own) and not factory and len(role := _role_of_def(program, node)) > 1:
        wishes.append(role)
    wishes += [factory] if is_vague(own) or (is_weak and factory[-len(own) :] == own) else []
    wishes += [*_qualified(node, own), own, *_detailed(node, own), factory]
    yield from _spelled([wish for wish in wishes if not is_vague(wish)] + [own])


def _role_of_def(program: Program, node: Def) -> Words:
    """What it is called at the one place where it is kept."""
    reads = [read for read in variable_of(node).reads if not call_of(read)]
    return words_of(role_of(program, reads[0])) if len(reads) == 1 else []


def _is_a_kind(node: Def, words: Words) -> bool:
    """As `equation` is in `class WaveEquation`."""
    return bool(words) and words_of(scope_of(node).class_name)[-len(words) :] == words


def _is_one_of_many(scope: Scope) -> bool:
    """A method that other classes of the file have too, so that only its class tells it apart."""
    definition = rf"\bdef +{re.escape(scope.name)}\b"
    return bool(scope.owner_class) and len(re.findall(definition, scope.module.text)) > 1


def for_lambda(program: Program, node: ast.Lambda, roles: Collection[str]) -> Iterator[str]:
    """`roles`: its own, and those of the equal lambdas that will share the name."""
    idiom, action = words_of(actions.idiom(node)), words_of(actions.action(node))
    role, branch = words_of(role_of(program, node)), words_of(_branch_label(node))
    label = words_of(label_of(node)) or branch
    wishes = []
    if idiom:
        yield "_".join(idiom)
        is_one_role = len(roles) == 1 and not is_vague(role)
        wishes += [_joined(idiom, role)] if is_one_role else _qualified(node, idiom)[:1]
    if len(roles) > 1:
        shared = [word for word in role if all(word in words_of(other) for other in roles)]
        is_plain = actions.is_one_step(node) and shared[-1:] != ["hook"]
        wishes += [action if is_plain else [], shared, action]
    elif isinstance(target := next(iter(targets_of(parent(node))), None), ast.Name):
        # It is a def in all but form.
        has_rivals = len(variable_of(target).bindings) > 1
        wishes += [_joined(branch, role), role] if has_rivals else [role]
    says_all = actions.is_one_step(node) and label != role and role[-1:] != ["hook"]
    if says_all and branch and label == branch and not _has_a_variant(node):
        wishes.append(action)
    if says_all and action[:1] == ["make"] and not _has_a_variant(node):
        wishes.append(action)
    if label and label != role:
        wishes.append(_joined(label, [] if is_vague(role) else role))
    if len(label) > 1 and label != branch:
        wishes.append(label)
    if actions.is_one_step(node) and role[-1:] == ["hook"] and len(action) > 1 and len(roles) == 1:
        wishes.append([*action, "hook"])
    if says_all:
        wishes.append(action)
    if isinstance(node.body, ast.Name) and not idiom and not is_vague(role):
        wishes.append(["constant", *without_verb(role)])
    for capture in (each for each in captures_of(node) if words_of(each.name) == role):
        # Or it would have the name of its own parameter.
        other = ["apply", *role] if any(map(call_of, capture.uses)) else [*role, "fn"]
        wishes.append(action if role[-1:] == action[-1:] else other)
    if is_vague(role) or role == ["lr", "lambda"]:
        wishes.append(_factory(node))
    wishes += [action] if is_vague(role) else [role]
    subject = idiom or (role if not is_vague(role) else action or role or ["fn"])
    wishes += [_joined(label, subject), *_qualified(node, subject)[:1]]
    wishes += _detailed(node, subject)
    wishes += [action, _joined(subject, action), *_qualified(node, subject)]
    best = next((wish for wish in wishes if not is_vague(wish)), [])
    if is_generic(best) or (best in _ANY_HOOK and len(roles) == 1):
        better = [action if says_all else [], _factory(node), *_qualified(node, best)[:1]]
        wishes[:0] = [wish for wish in better if not is_generic(wish)]
    yield from _spelled([wish for wish in wishes if not is_vague(wish)] + [subject])


def _has_a_variant(node: ast.Lambda) -> bool:
    """Whether a lambda beside it calls the same thing in another way, so that a label is needed."""
    others = (each for each in walk(scope_of(node).node) if isinstance(each, ast.Lambda))
    return len({ast.dump(e) for e in others if last_name(e.body) == last_name(node.body)}) > 1


def own_name(node: Closure) -> list[str]:
    """For a method. Its class tells it from other defs of that name, and its branch from rivals."""
    words = words_of(node.name) if isinstance(node, Def) else []
    if is_vague(words):
        return []
    has_rivals = sum(isinstance(each, Def) for each in variable_of(node).bindings) > 1
    label = words_of(_branch_label(node, flags=True)) if has_rivals else []
    wishes = [_joined(label, words), _joined(label[-1:], words), words]
    return list(dict.fromkeys(map("_".join, wishes)))


def for_method(class_name: str, stems: list[str], rivals: Iterable[str]) -> Iterator[str]:
    """Each starts with words of the class's name, as none of a rival class would."""
    own, *theirs = map(_class_words, (class_name, *rivals))
    ends = (own[-count:] for count in (3, 2, 1) if len(own) >= count)
    heads = [h for h in (*ends, own[:1]) if h and not any(h[0] in words for words in theirs)]
    # `Standardize` has no word to itself beside `FlatStandardize`, which goes by `flat`.
    heads += [own[:1]] if own and not any(words[:1] == own[:1] for words in theirs) else []
    for stem in stems:
        for head in heads:
            words = head + [w for w in stem.split("_") if w not in own[: -len(head)] + head]
            if len(words) > 1 and stem.split("_")[-1] in words and len("_".join(words)) <= _LONGEST:
                yield "_".join(words)


def _class_words(name: str) -> Words:
    """`CoCa` and `MaMMUT` are one word each, though they split at their capitals."""
    words = [word for word in words_of(name) if word not in _KINDS_OF_CLASS] or words_of(name)
    is_one_word = words and len(name) <= _ONE_WORD and len(words[-1]) < 3
    return ["".join(words)] if is_one_word else words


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


def _qualified(node: Closure, subject: Words, *, by_class: bool = False) -> list[Words]:
    """The subject after words of the class or function around it: as many as fit, at first."""
    kinds = ast.ClassDef if by_class else Def | ast.ClassDef
    scopes = [s for s in scope_of(node).chain() if isinstance(s.node, kinds)]
    wholes, starts, ends = list[Words](), list[Words](), list[Words]()
    for scope in (scope for scope in reversed(scopes) if not is_dunder(scope.name)):
        left_out = {*subject, *(f"{word}s" for word in subject), *_KINDS_OF_CLASS, "test"}
        words = [word for word in without_verb(words_of(scope.name)) if word not in left_out]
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
            case ast.If(
                ast.Compare(ops=[ast.Eq()], comparators=[ast.Constant(str(label))])
                | ast.Compare(
                    ops=[ast.In()], comparators=[ast.List([ast.Constant(str(label)), *_])]
                )
                | ast.Compare(
                    ops=[ast.In()], comparators=[ast.Tuple([ast.Constant(str(label)), *_])]
                )
                | ast.Call(ast.Attribute(attr="startswith"), [ast.Constant(str(label))])
            ):
                is_plain = label.isascii() and len(label) < 20 and not label.startswith("__")
                return label if is_plain and is_in_body(node, above) else ""
            case ast.If(ast.Attribute(attr=flag) | ast.Name(flag)) if flags:
                is_named = flag.isascii() and is_in_body(node, above)
                return flag.removeprefix("use_") if is_named else ""
            case ast.If() | ast.FunctionDef() | ast.ClassDef():
                break
    return ""
