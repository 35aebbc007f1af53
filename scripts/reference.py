"""Remakes what is made from the code: docs/api.md, docs/settings.md and the snapshot of the public surface."""

import argparse
import inspect
import re
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import settings_reference
import surface

DOCS = Path(__file__).parents[1] / "docs"


def page() -> str:
    sections = ["# API reference", "Every public name, made from the code by `scripts/reference.py`."]
    for name in surface.MODULES:
        module = import_module(name)
        sections.append(f"## {name}")
        for export in sorted(module.__all__):
            sections += [f"### {export}", *_described(export, getattr(module, export))]
    return "\n\n".join(sections) + "\n"


def _described(name: str, value: Any) -> Iterator[str]:
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        yield f"`{_plain(str(value))}`"
        return
    has_arguments = (
        inspect.isfunction(value) or inspect.isfunction(value.__init__) or hasattr(value, "__struct_fields__")
    )
    if has_arguments:
        yield f"```python\n{_signature(name, value)}\n```"
    if value.__doc__:
        yield re.sub(r"(?m)^(\w+(?:, \w+)*): ", r"- `\1`: ", inspect.cleandoc(value.__doc__))
    if inspect.isclass(value) and (members := "\n".join(_members(value))):
        yield members


def _members(kind: type) -> Iterator[str]:
    """What it inherits or overrides is described with its base."""
    for name, member in vars(kind).items():
        if name.startswith(("_", "test_")) or any(hasattr(base, name) for base in kind.__bases__):
            continue
        function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
        if inspect.isfunction(function):
            summary = " ".join(inspect.cleandoc(function.__doc__ or "").split())
            yield f"- `{name if isinstance(member, property) else _signature(name, function)}` {summary}".rstrip()


def _signature(name: str, function: Callable[..., object]) -> str:
    """Without types, which differ between versions of Python in how they print. An editor shows them."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except NameError:  # msgspec evaluates a struct's annotations, and one is imported only for the type checker
        return f"{name}({', '.join(getattr(function, '__struct_fields__', ()))})"
    bare = [_bare(each) for each in parameters if each.name not in ("self", "cls")]
    return f"{'await ' * inspect.iscoroutinefunction(function)}{name}{inspect.Signature(bare)}".replace(
        "Ellipsis", "..."
    )


def _bare(parameter: inspect.Parameter) -> inspect.Parameter:
    """A default such as `os.environ` must not be spelt out."""
    is_simple = parameter.default is parameter.empty or isinstance(parameter.default, str | int | float | tuple | None)
    return parameter.replace(annotation=parameter.empty, default=parameter.default if is_simple else ...)


def _plain(text: str) -> str:
    return re.sub(r"(\w+\.)+(?=\w)", "", text)


PAGES = {"api.md": page, "settings.md": settings_reference.page}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--breaking", action="store_true", help="drop from the snapshot what was removed or changed")
    may_break = parser.parse_args().breaking
    for file, text in PAGES.items():
        (DOCS / file).write_text(text())
    for fact in sorted(surface.record(may_break=may_break)):
        print(f"{'Dropped' if may_break else 'Gone, but kept in the snapshot'}: {fact}")


if __name__ == "__main__":
    main()
