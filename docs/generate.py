"""Fill the manual's parameter tables from the fields: ``python docs/generate.py``."""

import re
from pathlib import Path
from typing import Literal, get_args, get_origin

from napari_sparse_denoise.algorithms import METHODS
from napari_sparse_denoise.io.formats import Options
from napari_sparse_denoise.pipeline.settings import Settings

TABLE = re.compile(r"(<!-- fields: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def allowed(field):
    for kind in (field.annotation, *get_args(field.annotation)):
        if get_origin(kind) is Literal:
            return ", ".join(f"`{choice}`" for choice in get_args(kind))
    signs = {"ge": "≥", "gt": ">", "le": "≤"}
    limits = ((sign, getattr(m, key, None)) for m in field.metadata for key, sign in signs.items())
    return ", ".join(f"{sign} {limit}" for sign, limit in limits if limit is not None)


def table(match):
    fields = (METHODS | {"settings": Settings, "writing": Options})[match[2]].model_fields
    rows = ["| Parameter | Default | Allowed | Meaning |", "|---|---|---|---|"]
    for name, field in fields.items():
        default = "automatic" if field.default is None else f"`{field.default}`"
        rows.append(f"| `{name}` | {default} | {allowed(field)} | {field.description} |")
    return match[1] + "\n".join(rows) + "\n" + match[3]


def filled(page):
    return TABLE.sub(table, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for page in Path(__file__).parent.rglob("*.md"):
        page.write_text(filled(page), encoding="utf-8")
