"""Naming a rerun by what sets it apart from the earlier results."""

from collections.abc import Collection, Sequence
from typing import Any

from ...algorithms import METHODS
from ...pipeline.settings import Execution, Settings
from ...pipeline.storing.record import Record

_MOST_NAMED = 2


def result_name(
    base: str, record: Record, earlier: Sequence[Record], taken: Collection[str]
) -> str:
    """`earlier` are the records of the same image's results by the same method."""
    own = _settings(record)
    different = {
        name: value
        for other in map(_settings, earlier)
        for name, value in own.items()
        if value != other.get(name)
    }
    if earlier and own.get("axes") in different.values():
        different = {"axes": own["axes"]}  # Patches and the rest follow from those.
    words = [_in_words(record, *each) for each in different.items()][:_MOST_NAMED]
    name = ", ".join([base, *words])
    options = (name, *(f"{name}, run {number}" for number in range(2, len(taken) + 2)))
    return next(option for option in options if option not in taken)


def _settings(record: Record) -> dict[str, Any]:
    """Those that a user is likeliest to have changed come first."""
    given = record.noise_setting
    noise = given if isinstance(given, str) else given[0]["summary"]
    shared = record.model_dump(include={*Settings.model_fields, "tile_size"})
    return (
        {"axes": record.axes, "learned_from": record.learned_from, "noise": noise}
        | shared
        | record.parameters
    )


def _in_words(record: Record, name: str, value: Any) -> str:
    if name == "learned_from":
        return {"image": "own fit", "training": "clean examples", "model": "saved model"}[value]
    if name == "spacing":
        return "other voxel size"
    fields = Settings.model_fields | Execution.model_fields | METHODS[record.method].model_fields
    title = (fields[name].title or name).lower() if name in fields else name
    if value is None or isinstance(value, bool):
        return f"{title}: {({None: 'automatic', True: 'yes', False: 'no'})[value]}"
    return f"{title} {value:g}" if isinstance(value, float) else f"{title} {value}"
