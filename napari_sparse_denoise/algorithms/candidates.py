"""What Auto tries."""

from typing import Any, Literal, NamedTuple

from .blend import Term
from .blur import Blur, DepthFilter
from .ksvd_tv import KSVDTV
from .low_rank import LowRank
from .network import Network

# The most that a blur may change a pixel of the baseline's result, in noise levels. The trial may
# have seen nothing but background, and a blur must not then wipe out the specimen.
_MOST_BLURRED = 0.5
# Likewise along Z, where the network leaves far less to gain, and a thin object more to lose.
_MOST_JUMP = 0.25
# The share of the network's error that low rank must remove to be worth its time: 0.2 dB where it
# costs a second, and 0.55 dB in a large stack, where it costs minutes.
_WORTH_ITS_TIME, _WORTH_IT_IF_LARGE = 0.045, 0.12


class Candidate(NamedTuple):
    """A term for the blend, and how it is tried.

    Attributes
    ----------
    caution
        How much its gain over the baseline hangs on the noise being just as modelled: 1 or more
        for a threshold, 0.05 for a linear filter.
    quick
        Parameters that make its method cheaper for the trial.
    least_gain
        For one that is much slower than the baseline, the share of the baseline's error that it
        must remove. Its trial ends as soon as that is plain, either way.
    """

    term: Term
    caution: float = 1
    quick: dict[str, Any] = {}  # noqa: RUF012
    least_gain: float = 0


def candidates(
    quality: Literal["fast", "best"],
    patch_depth: int | None,
    search_depth: int | None,
    network: Network | None,
    *,
    has_examples: bool = False,
    is_large: bool = False,
) -> list[Candidate]:
    """For Auto's settled parameters. The first is the baseline, left only for a clear gain."""
    low_rank = LowRank(quality=quality, patch_depth=patch_depth, search_depth=search_depth)
    fast: dict[str, Any] = {"quality": "fast"}
    # Its patches are larger: a cube has 4 voxels to an edge where low rank's has 3.
    ksvd = KSVDTV(patch_depth=4 if patch_depth == 3 else patch_depth)
    groups = Candidate(Term(name="Low rank", method=low_rank), quick=fast)
    atoms = Candidate(Term(name="K-SVD + TV", method=ksvd), 1.5, {"n_iter": 8, "coder": "omp"})
    if network:
        least = _WORTH_IT_IF_LARGE if is_large else _WORTH_ITS_TIME
        least = least if quality == "fast" else 0
        # It sees seven slices. Where they lie close, more than that show the same.
        along = DepthFilter(limit=_MOST_JUMP)
        smoothed = Term(name="the network smoothed along Z", method=along, of_baseline=True)
        return [
            Candidate(Term(name="the pretrained network", method=network), quick={"n_passes": 1}),
            # Its coarser scales serve smooth things, on which the network wins anyway.
            groups._replace(caution=0.3, quick=fast | {"n_scales": 1}, least_gain=least),
            *([Candidate(smoothed, 0.05)] if network.use_slices else []),
            *([atoms] if has_examples else []),
        ]

    def blur(name: str, width: float, *, of_baseline: bool = False) -> Term:
        method = Blur(width=width)
        return Term(
            name=name, method=method, limit=_MOST_BLURRED, keeps_total=True, of_baseline=of_baseline
        )

    return [
        groups,
        Candidate(Term(name="Low rank at 1.3× strength", method=low_rank, strength=1.3), 1, fast),
        atoms,
        Candidate(blur("Low rank softened", 0.8, of_baseline=True), 0.05),
        *(Candidate(blur(f"a blur of {width} px", width), 0.05) for width in (1, 2, 4, 8)),
    ]
