"""The methods that users can choose, and what each one cites, says and shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..utils.aliases import Floats, State
from . import papers
from .auto import Auto
from .base import Method
from .blend import Blend
from .ddtf import TightFrame
from .kpca import KPCA
from .ksvd import KSVD
from .ksvd_tv import KSVDTV
from .low_rank import LowRank
from .lssc import LSSC
from .ncsr import NCSR
from .network import Network
from .series import Series
from .svr_median import SVRMedian
from .time_blend import TimeBlend

# Of each of NCSR's clusters.
_SHOWN_COMPONENTS = 8


@dataclass(frozen=True)
class Description:
    """All of a method that is not computed.

    Attributes
    ----------
    summary
        What it does, to follow "which" in a methods paragraph.
    hint
        What it is for, in a few words for the list of methods.
    papers
        What to cite, or a function of the method that gives that.
    atoms
        From the method and its state, what to show: (component, atom, Z, Y, X), most used first.
    courses
        Likewise the time course of each of those atoms, for a series.
    explain
        From the method, a sentence on what was chosen and why.
    """

    title: str
    summary: str = ""
    hint: str = ""
    papers: Sequence[str] | Callable[[Any], Sequence[str]] = ()
    atoms: Callable[[Any, State], Floats | None] = lambda *_: None
    explain: Callable[[Any], str] = lambda _: ""
    courses: Callable[[State], Floats | None] = lambda _: None


#: By name, in the order in which they are offered.
METHODS: dict[str, type[Method]] = {}
_DESCRIPTIONS: dict[str, Description] = {}


def register(kind: type[Method], description: Description) -> None:
    if kind.name in METHODS:
        raise ValueError(f"name: {kind.name!r} is taken by {METHODS[kind.name].__name__}")
    METHODS[kind.name], _DESCRIPTIONS[kind.name] = kind, description


def describe(method: Method | type[Method]) -> Description:
    """One that is only ever part of a blend need not have a description."""
    return _DESCRIPTIONS.get(method.name) or Description(method.name)


def citations(method: Method) -> list[str]:
    cited = describe(method).papers
    return list(cited(method) if callable(cited) else cited)


def _finest_dictionary(_: Method, state: State) -> Floats:
    return state["dictionary"][:, 0]


def _leading_components(method: NCSR, state: State) -> Floats:
    leading = state["bases"][:, :, 1 : 1 + _SHOWN_COMPONENTS]
    return leading.reshape(len(leading), -1, *method.patch_shape)


def _kernel_components(_: KPCA, state: State) -> Floats:
    atoms = [a.reshape(-1, *state["shape"]) for name, a in state.items() if name.endswith("atoms")]
    return np.stack([a[: min(map(len, atoms))] for a in atoms])


def _kernel_papers(method: KPCA) -> list[str]:
    solvers = {"inner-product": papers.JIA, "distance": papers.KWOK, "ridge": papers.BAKIR}
    return [papers.MIKA, solvers.get(method.solver, papers.MIKA)]


def _explain_blend(blend: Blend) -> str:
    shares = sorted(((w, name) for name, w in blend.weights.items() if w), reverse=True)
    if blend.has_baseline and len(blend.terms) == 1:
        return f"Chose {shares[0][1]}: nothing else tried had a clearly lower estimated error."
    parts = [f"{name} ({weight:.0%})" if weight < 1 else name for weight, name in shares]
    reason = "for the lowest estimated error, allowing for its uncertainty"
    return f"Chose {', '.join(parts)}, {reason}."


def _explain_time(blend: TimeBlend) -> str:
    terms = sorted(blend.terms, key=lambda term: -term.weight)
    parts = ", ".join(f"{t.name} ({t.weight:.0%})" if t.weight < 1 else t.name for t in terms)
    if not blend.errors:
        return (
            "Chose Series, as a few patterns explain all that changes in the sample. "
            "Anything that moves elsewhere also gets block matching."
        )
    if blend.crowded > 0.95 or [term.way for term in terms] == ["series"]:
        return f"Chose {parts}, for the lowest estimated error."
    return (
        f"Chose Series where little changes ({1 - blend.crowded:.0%} of the sample), and elsewhere "
        f"{parts}, for the lowest estimated error."
    )


_DESCRIPTIONS[TimeBlend.name] = Description(
    "Blend", papers=lambda blend: [papers.PANG] * bool(blend.errors), explain=_explain_time
)
_DESCRIPTIONS[Blend.name] = Description("Blend", papers=(papers.PANG,), explain=_explain_blend)
register(
    Auto,
    Description(
        "Auto",
        "chooses among denoisers by their error as estimated from the noisy data alone",
        "picks what suits your image; start here",
    ),
)
register(
    Network,
    Description(
        "Pretrained network",
        "applies a small U-Net conditioned on the correlation of the noise",
        "the quickest, and made for fluorescence",
        (papers.RONNEBERGER, papers.ZHANG_FFDNET),
    ),
)
register(
    LowRank,
    Description(
        "Low rank",
        "shrinks groups of similar patches towards low rank",
        "repeating texture, photographs and MRI",
        (papers.GU, papers.HERBRETEAU),
    ),
)
register(
    Series,
    Description(
        "Series",
        "codes each window of a series in a few spatial patterns and their time courses",
        "long movies and spectra of things that stay in place",
        (papers.BUCHANAN, papers.VERAART, papers.GU),
        lambda _, state: state["patterns"][None] if len(state["patterns"]) else None,
        courses=lambda state: state["courses"],
    ),
)
register(
    KSVD,
    Description(
        "K-SVD",
        "codes overlapping patches sparsely over a dictionary",
        "learns patterns from your image, and shows them",
        (papers.ELAD, papers.AHARON),
        _finest_dictionary,
    ),
)
register(
    KSVDTV,
    Description(
        "K-SVD + TV",
        "codes patches sparsely over a dictionary and then lowers the total variation",
        "smooth objects in very heavy noise",
        (papers.ZHANG, papers.ELAD, papers.AHARON, papers.CHAMBOLLE),
        _finest_dictionary,
    ),
)
register(
    TightFrame,
    Description(
        "Tight frame",
        "shrinks the responses of a data-driven tight frame",
        "quick, with filters learned from your image",
        (papers.CAI_JI,),
        _finest_dictionary,
    ),
)
register(
    LSSC,
    Description(
        "LSSC",
        "codes groups of similar patches jointly over a learned dictionary",
        "near low rank, with a dictionary to look at",
        (papers.MAIRAL, papers.AHARON),
        _finest_dictionary,
    ),
)
register(
    NCSR,
    Description(
        "NCSR",
        "shrinks sparse codes towards those of similar patches",
        "near low rank, with patterns for each kind of patch",
        (papers.DONG,),
        _leading_components,
    ),
)
register(
    KPCA,
    Description(
        "Kernel PCA",
        "projects onto kernel principal components and finds a pre-image",
        "small aligned images of one kind, with clean examples",
        _kernel_papers,
        _kernel_components,
    ),
)
register(
    SVRMedian,
    Description(
        "SVR median",
        "replaces hot pixels and salt-and-pepper noise by support-vector regression",
        "only hot pixels; all else is left as it is",
        lambda method: [papers.CAI_YANMEI] if method.n_iter or method.examples == "ramps" else [],
    ),
)
