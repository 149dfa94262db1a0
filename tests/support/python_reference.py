"""The public Python API as its docstrings describe it. Run as a module, it writes docs/python.md.

Signatures are taken from the source as it is written, since their `repr` differs between versions of Python.
"""

import ast
import importlib
import inspect
import pkgutil
import re
import sys
import textwrap
import typing
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import msgspec

from provhouse.results import Result
from support import surface
from support.project import ROOT

PAGE = ROOT / "docs" / "python.md"
_OPENING = """\
# Python reference

<!-- Written from the docstrings by `make reference`. -->

Every public function and class. Start with [`provhouse.open`](#provhouseopen), which gives a
[`Warehouse`](#provhousewarehouse) with a method for each [command](commands.md). [Answers](#answers) describes what
those methods return, and [the public API](api.md) says what later releases keep.

A `Moment` is a time: a `datetime`, or [text](queries.md#times) such as `2026-01-05T10:00Z` or `-2h`.
"""
_ANSWERS = """\
## Answers

An answer's attributes are the keys of its JSON. Each answer is followed by the types of its parts. You receive these
classes and never make them, so their names and modules are not public.

These attributes mean the same wherever they stand, and are not explained again:

| Attribute | Meaning |
|---|---|
| `component`, `component_name` | A component's id, and the name to show for it |
| `item`, `event` | The id of an item, and that of an event |
| `time`, `start`, `end`, `first`, `last` | As a `str`, a time in ISO 8601. Only a lineage's `start` is an item. |
| `total` | How many there are in all, where the answer holds one page of them |
| `truncated` | Whether a limit cut the answer short |
| `summary`, `text` | The answer, or the finding, in words |
"""
_WIDTH = 100
_SECTION = re.compile(r"(?m)^(?P<title>Args|Attributes|Raises|Returns|Yields):(?P<entries>(\n {4}.*)+)")


def page() -> str:
    rows = [
        f"| [`{name}`](#{_anchor(name)}) | {_summary(importlib.import_module(name))} |" for name in surface.exports()
    ]
    parts = [_OPENING, "\n".join(["| Module | What it is for |", "|---|---|", *rows])]
    for module, names in surface.exports().items():
        parts.append(f"## {module}")
        # Functions first, and the errors last.
        for name in sorted(names, key=lambda name: (name.endswith("Error"), name[0].isupper(), name)):
            parts += _entry(f"{module}.{name}", pkgutil.resolve_name(f"{module}:{name}"))
    parts += [_ANSWERS, *_answers()]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def undocumented() -> list[str]:
    """The public functions, classes and methods that have no docstring."""
    things = {
        f"{module}.{name}": pkgutil.resolve_name(f"{module}:{name}")
        for module, names in surface.exports().items()
        for name in names
    }
    for name, thing in list(things.items()):
        if inspect.isclass(thing):
            things |= {f"{name}.{member}": method for member, method in _methods(name, thing).items()}
    return [name for name, thing in things.items() if not _docstring(thing)]


def _entry(name: str, thing) -> Iterator[str]:
    yield f"### {name}"
    if not inspect.isclass(thing):
        yield from _function(name, thing)
        return
    if issubclass(thing, Exception):
        yield f"{_docstring(thing)} A kind of `{thing.__base__.__name__}`."
        return
    is_made = any(line.startswith(f"python {name}(") for line in _promises())
    if is_made and any(getattr(node, "name", "") == "__init__" for node in _source(thing).body):
        yield _signature(thing.__name__, thing.__init__)
    yield _docstring(thing)
    yield _list({field: line for field, line in _fields(thing).items() if _is_public(name, field)})
    for member, method in _methods(name, thing).items():
        yield f"#### {name.removeprefix(_module_of(name) + '.')}.{member}"
        yield from _function(f"{name}.{member}", method)


def _module_of(name: str) -> str:
    return max((module for module in surface.exports() if name.startswith(f"{module}.")), key=len)


def _function(name: str, function) -> Iterator[str]:
    if not isinstance(function, property):
        yield _signature(name.rpartition(".")[2], function)
    yield _docstring(function)


def _methods(name: str, kind: type) -> dict[str, object]:
    """The public methods and properties, in the order of the source."""
    found = {}
    for base in _our_bases(kind):
        for node in _source(base).body:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and _is_public(name, node.name):
                found[node.name] = getattr(kind, node.name)
    if name == "provhouse.Warehouse":
        retention = _returned(found["retention"].fget)
        found |= {f"retention.{key}": value for key, value in _methods(f"{name}.retention", retention).items()}
    return found


def _answers() -> Iterator[str]:
    yield from _answer("### Result", Result)
    for member in ("to_dict", "to_pandas"):
        yield from _function(member, getattr(Result, member))
    seen = {Result}
    for method in _methods("provhouse.Warehouse", pkgutil.resolve_name("provhouse:Warehouse")).values():
        if inspect.isfunction(method):
            returned = _returned(method)
            for kind in _shapes(returned, seen):
                yield from _answer(f"{'###' if kind is returned else '####'} {kind.__name__}", kind)


def _answer(heading: str, kind: type) -> Iterator[str]:
    yield heading
    yield _docstring(kind)
    common = () if kind is Result or not issubclass(kind, Result) else Result.__struct_fields__
    yield _list({name: line for name, line in _fields(kind).items() if name not in common})
    for node in _source(kind).body if kind is not Result else ():
        if isinstance(node, ast.FunctionDef) and node.name.startswith("to_"):
            yield from _function(node.name, getattr(kind, node.name))


def _shapes(annotation, seen: set[type]) -> Iterator[type]:
    """The structs that a type names, and those of their fields, each once."""
    for argument in typing.get_args(annotation):
        yield from _shapes(argument, seen)
    if inspect.isclass(annotation) and issubclass(annotation, msgspec.Struct) and annotation not in seen:
        seen.add(annotation)
        yield annotation
        for field in msgspec.structs.fields(annotation):
            yield from _shapes(field.type, seen)


def _returned(function):
    """The type that a function returns, also where its module imports that for type checkers alone."""
    returned = function.__annotations__.get("return")
    if not isinstance(returned, str):
        return returned
    module = sys.modules[function.__module__]
    imports = (node for node in ast.walk(_source(module)) if isinstance(node, ast.ImportFrom))
    homes = {alias.name: node.module for node in imports for alias in node.names}
    return pkgutil.resolve_name(f"{homes.get(returned, module.__name__)}:{returned}")


def _fields(kind: type) -> dict[str, str]:
    """Each annotated attribute's line of a list. Its meaning is the string that follows it in the source, if any."""
    lines = {}
    for base in _our_bases(kind):
        for node, following in pairwise([*_source(base).body, None]):
            if isinstance(node, ast.AnnAssign) and not node.target.id.startswith("_"):
                meaning = following.value.value if isinstance(following, ast.Expr) else ""
                declared = f"- `{node.target.id}` (`{_type(node.annotation)}`)"
                lines[node.target.id] = f"{declared}: {' '.join(meaning.split())}" if meaning else declared
    return lines


def _list(lines: dict[str, str]) -> str:
    return "\n".join(["Attributes:", "", *lines.values()]) if lines else ""


def _signature(name: str, function) -> str:
    node = _source(function)
    given = node.args
    positional = given.posonlyargs + given.args
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    by_keyword = _arguments(given.kwonlyargs, given.kw_defaults)
    words = _arguments(positional, defaults)
    if given.vararg:
        words.append(f"*{_argument(given.vararg, None)}")
    elif by_keyword:
        words.append("*")
    words += by_keyword
    if given.kwarg:
        words.append(f"**{_argument(given.kwarg, None)}")
    returns = f" -> {_type(node.returns)}" if node.returns and node.name != "__init__" else ""
    text = f"{name}({', '.join(words)}){returns}"
    if len(text) > _WIDTH:
        text = "\n".join([f"{name}(", *(f"    {word}," for word in words), f"){returns}"])
    return f"```text\n{text}\n```"


def _arguments(arguments: list[ast.arg], defaults: list[ast.expr | None]) -> list[str]:
    return [
        _argument(argument, default)
        for argument, default in zip(arguments, defaults, strict=True)
        if argument.arg not in ("self", "cls", "on_progress") and not argument.arg.startswith("_")
    ]


def _argument(argument: ast.arg, default: ast.expr | None) -> str:
    text = f"{argument.arg}: {_type(argument.annotation)}" if argument.annotation else argument.arg
    return f"{text} = {ast.unparse(default)}" if default else text


def _type(annotation: ast.expr) -> str:
    is_quoted = isinstance(annotation, ast.Constant) and isinstance(annotation.value, str)
    return (annotation.value if is_quoted else ast.unparse(annotation)).replace("results.", "")


def _is_public(owner: str, member: str) -> bool:
    return not _promises().isdisjoint({f"python {owner}.{member}", f"python {owner}({member}=)"})


def _our_bases(kind: type) -> list[type]:
    return [base for base in reversed(kind.__mro__) if base.__module__.startswith("provhouse")]


def _docstring(thing) -> str:
    """As Markdown, in which a section such as `Args:` is a list."""
    return _SECTION.sub(_as_list, ast.get_docstring(_source(thing)) or "")


def _as_list(section: re.Match[str]) -> str:
    entries = (" ".join(entry.split()) for entry in re.split(r"\n {4}(?=\S)", section["entries"]) if entry)
    bullets = (re.sub(r"^([\w*.]+):", r"`\1`:", entry) for entry in entries)
    return "\n- ".join([f"{section['title']}:\n", *bullets])


def _summary(module) -> str:
    return " ".join(_docstring(module).partition("\n\n")[0].split())


def _anchor(title: str) -> str:
    return re.sub(r"[^\w-]", "", title.lower())


@cache
def _source(thing):
    """The syntax tree of a module, class, function or property."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(thing.fget if isinstance(thing, property) else thing)))
    return tree if inspect.ismodule(thing) else tree.body[0]


@cache
def _promises() -> frozenset[str]:
    return frozenset(surface.documented(surface.python_promises()))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
