"""A record as a program that makes its result again."""

from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from ..settings import parse
from .methods_text import PLUGIN

if TYPE_CHECKING:
    from .record import Record


def program(record: "Record", known: dict[str, str]) -> str:
    needed = {
        "image": f"the raw values, with shape {tuple(record.shape)}, as from nsd.read_image",
        "training": "the clean examples",
        "model": "the fitted model, as from nsd.load_model",
    }
    lines = [
        f"import napari_sparse_denoise as nsd  # release {record.versions.get(PLUGIN)!r}",
        "",
    ]
    for name in dict.fromkeys(["image", record.learned_from]):
        lines.append(f"{name} = {known[name]}" if name in known else f"# {name}: {needed[name]}")
    if record.region:
        lines.append(f"# This gives the whole image. The preview was of {record.region}.")

    call, first, keywords = "nsd.denoise", ["image", repr(record.method)], record.keywords()
    parse(record.method, keywords)  # Only the names of real parameters become code.
    if record.learned_from == "model":
        call, first = "model.apply", ["image"]
        keywords = {"tile_size": record.tile_size, "check_noise": False}
    if record.device not in (None, "cpu"):
        keywords["device"] = record.device
    first.append(f"axes={record.axes!r}")
    if record.learned_from == "training":
        first.append("training=training")
    arguments = [*first, *(f"{name}={_code(value)}" for name, value in keywords.items())]
    lines += [f"result = {call}(", *(f"    {a}," for a in arguments), ")"]
    if record.dtype != "float32":
        limits = np.iinfo(record.dtype) if "int" in record.dtype else None
        rounded = f".round().clip({limits.min}, {limits.max})" if limits else ""
        lines.append(f"result = result{rounded}.astype({record.dtype!r})")
    return "\n".join([*lines, ""])


def _code(value: Any) -> str:
    """A Python expression for a keyword's value."""
    if isinstance(value, list):
        return f"[{', '.join(map(_code, value))}]"
    if isinstance(value, BaseModel):
        fields = value.model_dump(exclude_defaults=True)
        arguments = ", ".join(f"{name}={_code(getattr(value, name))}" for name in fields)
        return f"nsd.{type(value).__name__}({arguments})"
    return repr(value)
