"""Fill the manual's tables of parameters and options from the code: ``python docs/generate.py``."""

import inspect
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

import click

from napari_sparse_denoise.algorithms import METHODS
from napari_sparse_denoise.cli import main
from napari_sparse_denoise.io.formats import Options
from napari_sparse_denoise.pipeline.settings import Execution, Settings

BLOCK = re.compile(r"(<!-- (?:fields: (\w+)|commands) -->\n).*?(<!-- end -->)", re.DOTALL)


def allowed(field):
    for kind in (field.annotation, *get_args(field.annotation)):
        if get_origin(kind) is Literal:
            return ", ".join(f"`{choice}`" for choice in get_args(kind))
    signs = {"ge": "≥", "gt": ">", "le": "≤"}
    limits = ((sign, getattr(m, key, None)) for m in field.metadata for key, sign in signs.items())
    return ", ".join(f"{sign} {limit}" for sign, limit in limits if limit is not None)


def parameters(owner):
    yield from ("", "| Parameter | Default | Allowed | Meaning |", "|---|---|---|---|")
    models = METHODS | {"settings": Settings, "execution": Execution, "writing": Options}
    for name, field in models[owner].model_fields.items():
        default = "automatic" if field.default is None else f"`{field.default}`"
        published = "*As published.* " if name in getattr(models[owner], "as_published", ()) else ""
        yield f"| `{name}` | {default} | {allowed(field)} | {published}{field.description} |"


def commands():
    context = click.Context(main)
    own = {name for kind in METHODS.values() for name in kind.model_fields}
    first_user = {}
    for name in main.list_commands(context):
        command = main.get_command(context, name)
        arguments = [p.human_readable_name for p in command.params if isinstance(p, click.Argument)]
        yield from ("", f"## {name}", "", f"`{' '.join(['sparse-denoise', name, *arguments])}`")
        yield from ("", inspect.cleandoc(command.help))
        rows, shared = [], {}
        for option in command.params:
            if isinstance(option, click.Option) and option.name not in own:
                flags = ", ".join(f"`{flag}`" for flag in option.opts + option.secondary_opts)
                choices = getattr(option.type, "choices", None) or (option.metavar or "").split("|")
                text = re.sub(r"\s*\[default: (.*)\]", r" Default: `\1`.", option.help)
                if len(choices) > 1:
                    text += f" One of {', '.join(f'`{c}`' for c in choices)}."
                user = first_user.setdefault((flags, text), name)
                if user == name:
                    rows.append(f"| {flags} | {text.strip()} |")
                else:
                    shared.setdefault(user, []).append(flags)
        rows += [f"| {', '.join(flags)} | As for `{user}`. |" for user, flags in shared.items()]
        if rows:
            yield from ("", "| Option | Meaning |", "|---|---|", *rows)


def block(match):
    lines = parameters(match[2]) if match[2] else commands()
    return match[1] + "\n".join([*lines, "", match[3]])


def filled(page):
    return BLOCK.sub(block, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for page in Path(__file__).parent.rglob("*.md"):
        page.write_text(filled(page), encoding="utf-8")
