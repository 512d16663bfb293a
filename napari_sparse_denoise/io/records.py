"""The record that lies beside a written result."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..pipeline.storing.record import Record
from .formats.nifti import SIDECARS, sidecar_path
from .identity import digest

# A result is known again by this many evenly spread parts of this many bytes.
_PARTS, _PART_BYTES = 256, 2**14


def record_path(result: Path) -> Path:
    return result.with_name(f"{result.name}.sparse-denoise.json")


def read_record(path: str | os.PathLike[str]) -> Record:
    """The record of a written result, given the path of either.

    Raises
    ------
    FileNotFoundError
        If no record lies beside the file.
    ValueError
        If the record is damaged or from a newer release, or the result has changed since.
    """
    path = Path(path)
    file = path if path.suffix.lower() == ".json" else record_path(path)
    if not file.exists():
        raise FileNotFoundError(f"{path}: has no record; {file.name} is not there")
    try:
        fields = dict(json.loads(file.read_bytes()))
        record = Record.from_dict(fields)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{file}: cannot be read as a record: {error}") from None
    if file != path and fields.get("content") != _fingerprint(path):
        raise ValueError(f"{path}: has changed since its record, {file.name}, was written")
    return record


def write_record(
    record: Record,
    job: str | None,
    result: Path,
    sidecars: dict[str, str],
    tick: Callable[[], None],
) -> None:
    """`sidecars` are the digests, by suffix, of the files that we put beside the result."""
    fields = record.model_dump() | {"job": job, "output": digest(result, tick)}
    fields |= {"content": _fingerprint(result), "sidecars": sidecars}
    record_path(result).write_text(json.dumps(fields, indent=1), encoding="utf-8")


def _fields(result: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(record_path(result).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def is_result(path: Path) -> bool:
    """Whether the record beside a file or a folder is its own."""
    with suppress(OSError):
        return bool(content := _fields(path).get("content")) and content == _fingerprint(path)
    return False


def own_sidecars(result: Path) -> dict[str, str]:
    """The digests of those files that were put beside a result, and are still as they were."""
    listed = dict(_fields(result).get("sidecars") or {})
    paths = {suffix: sidecar_path(result, suffix) for suffix in SIDECARS if suffix in listed}
    return {
        s: listed[s] for s, path in paths.items() if path.exists() and digest(path) == listed[s]
    }


def is_finished(output: Path, job: str, tick: Callable[[], None]) -> bool:
    """Whether `output` is, to the byte, what the job with this digest wrote."""
    fields = _fields(output)
    if not output.exists() or fields.get("job") != job:
        return False
    whole = all(sidecar_path(output, suffix).exists() for suffix in fields.get("sidecars", ()))
    return whole and fields.get("output") == digest(output, tick)


def _fingerprint(result: Path) -> str:
    """A quick digest that a copy shares. Of a store, it takes the finest level's first chunk."""
    if (result / "00001.dcm").exists():
        return hashlib.sha256(
            " ".join(map(_fingerprint, sorted(result.glob("[!.]*")))).encode()
        ).hexdigest()
    while deeper := [result / name for name in ("0", "c") if (result / name).exists()]:
        result = deeper[0]
    if not result.is_file():
        return ""
    size = result.stat().st_size
    total = hashlib.sha256(str(size).encode())
    with result.open("rb") as file:
        for start in range(0, size, max(_PART_BYTES, size // _PARTS)):
            file.seek(start)
            total.update(file.read(_PART_BYTES))
    return total.hexdigest()
