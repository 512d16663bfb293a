"""Trying Auto's candidates on a sample of single frames, for no longer than need be."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..utils.aliases import Floats, Tick
from ..utils.threads import thread_map
from ..utils.ticks import in_turn, shared_by
from .base import Noise
from .blend import Term, learn_terms, run_terms
from .candidates import Candidate
from .core import risk
from .core.inpaint import filled
from .training import TrainingSet

_PIXELS = 2**17
# The shares of the sample after which a slow candidate is judged.
_LOOKS = (0.25, 0.5)
# By so many standard errors its gain must then clear, or miss, the least that is worth its time.
_PLAIN = 1


class Outcome(NamedTuple):
    """What the trial found.

    Attributes
    ----------
    weights
        For each candidate.
    errors
        Likewise its estimated error, as a share of the noise's variance.
    pieces
        Each piece of the sample, with the baseline's result for it.
    """

    weights: list[float]
    errors: list[float]
    pieces: list[tuple[Floats, Floats]]


def try_candidates(
    rows: Sequence[Candidate],
    training: TrainingSet,
    noise: Noise,
    rng: np.random.Generator,
    tick: Tick,
) -> Outcome:
    """Run them on pieces of the training set that have had more noise added."""
    terms = [_quick(row) for row in rows]
    learning, running = in_turn(tick, [0.01 + sum(t.method.learning_cost for t in terms), 2])
    pieces, shares = training.strata(_PIXELS, rng)
    variances = thread_map(lambda piece: training.variances(filled(piece)), pieces)
    probes = [risk.draw_probe(p, noise, v, rng) for p, v in zip(pieces, variances, strict=True)]
    noisier = list(map(risk.recorrupt, pieces, probes))
    # A dictionary learned from the pieces as they are would know their noise, and seem better.
    state = learn_terms(terms, TrainingSet(noisier, training.clean), noise, rng, learning)
    steps = [in_turn(step, [1, 3]) for step in shared_by(running, len(pieces))]

    def baseline(i: int) -> Floats:
        return terms[0].run(filled(pieces[i]), None, state, noise, steps[i][0])

    plain = thread_map(baseline, range(len(pieces)))

    def trial(i: int) -> risk.Trial:
        results = run_terms(terms, filled(noisier[i]), state, noise, steps[i][1])

        def control(row: Candidate, term: Term) -> Floats:
            """The term's own result where that is cheap or must be sure, else the baseline's."""
            if not (term.needs_baseline or row.least_gain):
                return plain[i]
            return term.run(filled(pieces[i]), plain[i], state, noise, lambda _: steps[i][1](1))

        return risk.Trial(
            pieces[i],
            probes[i],
            [risk.LEVEL * result for result in results],
            list(map(control, rows, terms)),
            training.noise_levels(plain[i]),
            shares[i],
            variances[i],
        )

    trials: list[risk.Trial] = []
    least = np.array([row.least_gain for row in rows[1:]])
    order = _spread_out(len(pieces))
    # What is made from the baseline's result is quick, and is judged on as much as the others need.
    may_end_early = all(row.least_gain or row.term.of_baseline for row in rows[1:])
    for share in (*(_LOOKS if may_end_early else ()), 1):
        trials += thread_map(trial, order[len(trials) : max(2, round(share * len(order)))])
        errors = risk.estimate_errors(trials)
        gains, doubts = risk.blend_gains(trials, errors, noise)
        if (abs(gains - least) > _PLAIN * doubts)[least > 0].all():
            break
    allowed = (gains > least) | (least == 0)
    caution = np.array([row.caution for row in rows[1:]])
    weights = risk.best_blend(trials, errors, noise, caution, allowed)
    return Outcome(
        weights.tolist(), errors.relative.round(5).tolist(), list(zip(pieces, plain, strict=True))
    )


def _quick(row: Candidate) -> Term:
    return row.term.model_copy(update={"method": row.term.method.model_copy(update=row.quick)})


def _spread_out(count: int) -> list[int]:
    """An order in which any first few are spread over the range, from its upper part on."""
    golden = (np.sqrt(5) - 1) / 2
    places = (0.8 + golden * np.arange(count)) % 1
    return np.argsort(np.argsort(places)).tolist()
