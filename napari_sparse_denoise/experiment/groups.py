"""Setting an experiment's groups side by side, and whether denoising treated them alike."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from ..noise.evidence import SIGNIFICANT
from ..pipeline.storing.record import Record
from ..utils.aliases import Values
from ..utils.text import counted, format_number, labelled
from .rows import FAILED, Row


class Measure(NamedTuple):
    """A figure of `Row`, and the least difference between groups that could sway a comparison."""

    name: str
    title: str
    material: float


MEASURES = (
    Measure("mean_change", "change of the mean intensity", 0.01),
    Measure("contrast_kept", "contrast that objects keep", 0.05),
    Measure("light_kept", "intensity that labelled objects keep", 0.03),
    Measure("noise_removed", "share of the noise that was removed", 0.2),
)
# As a ratio. Estimates of one camera's gain from different specimens differ by less.
_GAIN = Measure("gain", "gain", 1.5)
_CHANCE = 0.05
# The difference in the share of their light that planted spots keep, and their height in the noise.
_SPOTS_DIFFER, _FAINT = 0.1, (2, 3, 4)


class Group(NamedTuple):
    """The rows of one channel in one subfolder."""

    name: str
    channel: str
    rows: list[Row]

    def values(self, measure: Measure) -> Values:
        found = np.array([getattr(row, measure.name) for row in self.rows])
        return found[~np.isnan(found)]

    @property
    def grades(self) -> str:
        return ", ".join(f"{n} {g}" for g, n in Counter(r.grade for r in self.rows).most_common())

    @property
    def title(self) -> str:
        return self.name or "the top folder"


def grouped(rows: Sequence[Row]) -> list[Group]:
    def key(row: Row) -> tuple[str, str]:
        return row.channel, row.group

    checked = sorted((row for row in rows if row.grade != FAILED), key=key)
    return [Group(name, c, list(own)) for (c, name), own in itertools.groupby(checked, key)]


def settings_of(record: Record) -> str:
    """The same for records that one paragraph can describe."""
    given = isinstance(record.noise_setting, str), record.sigma, record.learned_from, record.model
    shared = record.strength, record.span_time, record.remove_stripes, record.dtype
    # What is settled for each image goes by its shape, not by the user's choice.
    settled = ("depth", "size", "radius", "slices", "weights")
    own = {name: value for name, value in record.parameters.items() if not name.endswith(settled)}
    return repr((record.method, own, given, shared, record.versions))


def warnings(rows: Sequence[Row], groups: Sequence[Group]) -> Iterator[str]:
    """A sentence on each way in which the files or groups were not treated alike."""
    records = {row.file: row.record for row in rows if row.record}
    if (ways := len({*map(settings_of, records.values())})) > 1:
        yield (
            f"The files were denoised in {ways} different ways, by method, settings or model. The "
            "methods paragraph describes only the commonest."
        )
    for channel, same in itertools.groupby(groups, lambda group: group.channel):
        own = list(same)
        choices = {row.choice for group in own for row in group.rows if row.choice}
        found = [*_on_gains(own), *_on_measures(own), *_on_spots(own)]
        if len(choices) > 1:
            found.append(
                f"Auto made {counted(len(choices), 'different choice')} among the files. To treat "
                "them all alike, denoise them with one model."
            )
        yield from (labelled(channel, text) for text in found)


def _on_gains(groups: Sequence[Group]) -> Iterator[str]:
    gains = [(group, np.log(values)) for group in groups if len(values := group.values(_GAIN))]
    if len(gains) > 1:
        (low, first), *_, (high, second) = sorted(gains, key=lambda pair: pair[1].mean())
        if (
            second.mean() - first.mean() > np.log(_GAIN.material)
            and _chance(first, second) < _CHANCE
        ):
            one, other = (format_number(np.exp(logs.mean())) for logs in (first, second))
            yield (
                f"One photon is worth about {one} grey levels in {low.title} and {other} in "
                f"{high.title}. Were they taken with the same settings?"
            )


def _on_measures(groups: Sequence[Group]) -> Iterator[str]:
    for measure in MEASURES:
        measured = [group for group in groups if len(group.values(measure))]
        pairs = [
            (abs(a.values(measure).mean() - b.values(measure).mean()), a, b)
            for a, b in itertools.combinations(measured, 2)
        ]
        for difference, a, b in sorted(pairs, key=lambda pair: -pair[0]):
            first, second = a.values(measure), b.values(measure)
            if difference > measure.material and _chance(first, second) < _CHANCE / len(pairs):
                yield (
                    f"Denoising affected the groups differently: the {measure.title} is "
                    f"{first.mean():.1%} in {a.title} and {second.mean():.1%} in {b.title}."
                )
                break


def _chance(first: Values, second: Values) -> float:
    """Welch's test. With a single file in a group, nothing shows a difference to be chance."""
    if min(len(first), len(second)) < 2:
        return 0
    moments = [(v.mean(), v.std(ddof=1) + 1e-9, len(v)) for v in (first, second)]
    return float(stats.ttest_ind_from_stats(*moments[0], *moments[1], equal_var=False).pvalue)


def _on_spots(groups: Sequence[Group]) -> Iterator[str]:
    """Spots of one brightness in grey levels, which stand higher over a quieter background."""
    planted = [(group, row.spots) for group in groups for row in group.rows if row.spots]
    found = []
    for (a, first), (b, second) in itertools.combinations(planted, 2):
        for height in max(first.noise, second.noise) * np.array(_FAINT):
            (one, error), (other, other_error) = (
                [np.interp(height / s.noise, s.peaks, curve) for curve in (s.kept, s.error)]
                for s in (first, second)
            )
            if (gap := abs(one - other)) > max(
                _SPOTS_DIFFER, SIGNIFICANT * np.hypot(error, other_error)
            ):
                text = (
                    f"Denoising affected the groups differently: spots {format_number(height)} "
                    f"grey levels high keep {one:.0%} of their intensity in {a.title} and "
                    f"{other:.0%} in {b.title}. Measure such spots on the raw images."
                )
                found.append((gap, text))
    if found:
        yield max(found)[1]
