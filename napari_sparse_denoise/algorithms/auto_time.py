"""How Auto chooses among the ways to use time."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ..noise.evidence import MATERIAL
from ..utils.aliases import State, Tick
from ..utils.ticks import in_turn
from .base import UNBOUNDED, Fitted, Geometry, Noise, Rival, prefixed
from .core import risk
from .low_rank import LowRank
from .series import Series
from .time_blend import TimeBlend, TimeTerm
from .time_trial import TimeTrial
from .training import TrainingSet

# Repeats show the noise more surely than one frame does, so a gain hangs less on its model.
_CAUTION = 0.15
# A smaller share is not worth its time.
_LEAST_WEIGHT = 0.15
# Nor is this of the rival, where that alone would triple the time.
_LEAST_RIVAL = 1 / 3
# A term whose error on the first piece is this share of the noise above the best is tried no more.
_BEHIND = 0.04
# If even the best has this error, there is more noise than modelled, as in registered frames. The
# trial then cannot be trusted, and the rival stays.
_UNEXPLAINED = MATERIAL - 1
# Neighbouring frames give truer matches than the images on which low rank was tuned.
_ACROSS = 1.1


def choose(
    series: Series,
    runs: TrainingSet,
    geometry: Geometry,
    rival: Rival | None,
    noise: Noise,
    rng: np.random.Generator,
    tick: Tick,
    *,
    quality: Literal["fast", "best"],
    keep_spots: bool,
) -> Fitted | None:
    """A `TimeBlend`, or None if the `rival` is as good."""
    looking, screening, fitting, trying = in_turn(tick, [2, 2, 2, 2])
    trial = TimeTrial(series, runs, noise, rng, looking)
    terms, state, errors = _candidates(quality, geometry), State(), dict[str, float]()
    if not trial.pieces:
        # The sample is at rest, and these wait for anything that moves elsewhere.
        weights = np.array([term.way in ("series", "moving") for term in terms], float)
    else:
        stand_ins = [_stand_in(rival, geometry)] if rival else []
        screened = [*stand_ins, *terms]
        errors = _by_name(screened, risk.estimate_errors(trial.run(screened, {}, 1, screening)))
        if rival and rival.fallback and min(errors.values()) > _UNEXPLAINED:
            return None
        near = {name for name, error in errors.items() if error < min(errors.values()) + _BEHIND}
        # Block matching takes ten times as long, so it must be ahead, and not just add to a blend.
        quick = [term for term in terms if term.takes_whole_runs]
        if min(errors.values()) == min(errors[term.name] for term in quick):
            terms = quick
        terms = [term for term in terms if term.name in near or term.method is None]
        if has_rival := bool(rival and stand_ins[0].name in near):
            assert rival
            method, learned = rival.fit(fitting)
            terms.insert(0, stand_ins[0].model_copy(update={"method": method}))
            state = prefixed(terms[0].name, learned)
        trials = trial.run(terms, state, len(trial.pieces), trying)
        caution = np.full(len(terms) - 1, _CAUTION)
        estimated = risk.estimate_errors(trials)
        weights = risk.best_blend(trials, estimated, noise, caution)
        weights[weights < _LEAST_WEIGHT] = 0
        if has_rival and weights[0] < _LEAST_RIVAL and all(t.takes_whole_runs for t in terms[1:]):
            weights[0] = 0
        # Time is not worth its cost, nor frames that depend on each other, for the lesser share.
        if has_rival and min(weights[0], trial.crowded) > 0.5:
            return None
        # Those that were dropped keep their distance from the series method.
        found = _by_name(terms, estimated)
        shift = found["Series"] - errors["Series"]
        errors = {name: round(error + shift, 5) for name, error in errors.items()} | found

    shares = zip(terms, (weights / weights.sum()).tolist(), strict=True)
    blend = TimeBlend(
        local_dictionaries=series,
        terms=tuple(term.model_copy(update={"weight": share}) for term, share in shares if share),
        crowded=min(1, round(trial.crowded, 3)) if trial.pieces else 0,
        calm_frames=0 if trial.pieces else runs.noisy[0].shape[1],
        keep_spots=keep_spots,
        errors=errors,
    )
    return Fitted(blend, state if weights[0] else {})


def _candidates(quality: Literal["fast", "best"], geometry: Geometry) -> list[TimeTerm]:
    matching, of_frames = map(LowRank(quality=quality).resolve, (UNBOUNDED, geometry))
    terms = [
        TimeTerm(name="Series", way="series"),
        TimeTerm(name="Series refined voxel by voxel", way="local"),
        TimeTerm(name="Series refined image by image", way="components", method=of_frames),
        TimeTerm(
            name="block matching across frames", way="across", method=matching, strength=_ACROSS
        ),
        TimeTerm(name="block matching on a still background", way="moving", method=matching),
    ]
    # In volumes, refining image by image doubles the time for a tenth or two of a decibel.
    return [term for term in terms if term.way != "components" or geometry.shape[0] == 1]


def _stand_in(rival: Rival, geometry: Geometry) -> TimeTerm:
    """The rival's baseline, which shows whether it is worth fitting."""
    if rival.axis == "Z":
        name, method = "the slices as a volume", LowRank().resolve(UNBOUNDED)
        return TimeTerm(name=name, way="across", method=method)
    return TimeTerm(name="frame by frame", way="frames", method=LowRank().resolve(geometry))


def _by_name(terms: Sequence[TimeTerm], estimated: risk.Errors) -> dict[str, float]:
    errors = estimated.relative.round(5).tolist()
    return dict(zip((term.name for term in terms), errors, strict=True))
