"""From each format that was released to the next.

These state what the earlier release did in plain values, and call no code that may have changed.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...algorithms import papers

_KINDS_1 = {
    "gaussian": "GaussianNoise",
    "poisson-gaussian": "PoissonGaussianNoise",
    "rician": "RicianNoise",
    "curve": "CurveNoise",
}
# The references that lacked their titles, by how they began.
_COMPLETED_1 = {"Jia, 2009": papers.JIA, "Zhang, Ma": papers.ZHANG, "Cai Yanme": papers.CAI_YANMEI}
# The place of the one candidate that had a state, whose arrays bore that number.
_DICTIONARY_1 = 2


def record_from_1(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 had Auto's choices only in words."""
    new = {**fields, "format": 2, "blends": [None] * len(fields.get("choices", ()))}
    if new.get("method") == "auto" and isinstance(new.get("parameters"), dict):
        new["parameters"] = _auto(new["parameters"])
    new["replaced_hot_pixels"] = "Mended the impulses" in str(fields.get("choices"))
    if isinstance(new.get("references"), list):
        new["references"] = [_COMPLETED_1.get(str(p)[:9], p) for p in new["references"]]
    return new


def model_from_1(header: dict[str, Any], archive: Any) -> dict[str, Any]:
    """The new header. Arrays that change are replaced in `archive`."""
    channels = (_channel(c, n, header["method"], archive) for n, c in enumerate(header["channels"]))
    method = header["method"]
    if method["name"] == "auto":
        method = method | {"parameters": _auto(method["parameters"])}
    return header | {"version": 2, "method": method, "channels": list(channels)}


def _auto(parameters: dict[str, Any]) -> dict[str, Any]:
    """It had no network."""
    deep = parameters.get("patch_depth") != 1 or bool(parameters.get("search_depth"))
    return parameters | {"use_network": False, "use_slices": deep}


def _channel(old: dict[str, Any], number: int, method: dict[str, Any], archive: Any) -> Any:
    def stage(method: dict[str, Any], part: str, names: list[str]) -> dict[str, Any]:
        return {"method": method, "arrays": {name: f"{number}/{part}/{name}" for name in names}}

    def noise(key: str) -> list[dict[str, Any]]:
        return [{"kind": _KINDS_1[model["kind"]], **model["fields"]} for model in old[key]]

    own = stage(method, "state", old["state"])
    new = {key: old[key] for key in ("origin", "mixing", "correlations")} | {"conservation": 0}
    new |= {"invalid": old["gaps"], "noise": noise("noise"), "measured": noise("measured")}
    if method["name"] == "svr_median":
        new |= {"mixing": [], "correlations": [], "measured": []}
        return new | {"impulse_filter": own, "denoiser": None}
    new["impulse_filter"] = old["mender"] and stage(old["mender"], "mender", old["mender_state"])
    if old["mixing"] and method["name"] == "auto":
        own = _blend(method["parameters"], own["arrays"], archive)
    return new | {"denoiser": own if old["mixing"] else None}


def _blend(auto: dict[str, Any], arrays: dict[str, str], archive: Any) -> dict[str, Any]:
    """Format 1 kept eight weights by position, and Auto's own parameters."""
    terms, weights = _terms(auto), archive[arrays.pop("weights")].tolist()
    pairs = list(zip(terms, weights, strict=True))
    has_baseline = any(weight for term, weight in pairs if term is terms[0] or "limit" in term)
    used = [(t, weight) for t, weight in pairs if weight or (t is terms[0] and has_baseline)]
    parameters = {
        "terms": [term for term, _ in used],
        "weights": {term["name"]: weight for term, weight in used},
        "has_baseline": has_baseline,
        "spot_shapes": [(float(auto["patch_depth"] != 1), 1.3)] if auto["keep_spots"] else [],
        "spots_keep_total": False,
    }
    # It had one shape of spot, and a sharp limit: as if the standard error were minute.
    key, limit = arrays.pop("spot_heights"), 1e6
    archive[key] = np.array([[(height / limit, 0, limit)] for height in archive[key]])
    archive["even"] = np.array([[0.0], [1.0]])
    arrays |= {"spot_filters": key, "spot_spreads": "even"}
    before, after = f"{_DICTIONARY_1}.", f"{terms[_DICTIONARY_1]['name']}."
    renamed = {name.replace(before, after): key for name, key in arrays.items()}
    return {"method": {"name": "blend", "parameters": parameters}, "arrays": renamed}


def _terms(auto: dict[str, Any]) -> list[dict[str, Any]]:
    depth, search = auto["patch_depth"], auto["search_depth"]
    low_rank = {
        "quality": auto["quality"],
        "patch_depth": depth,
        "patch_size": round(math.sqrt(36 / depth)),
        "group_size": 48,
        "search_depth": search,
        "search_radius": max(4, round(16 / math.sqrt(2 * search + 1))),
        "n_scales": 3,
    }
    depth = 4 if depth == 3 else depth
    size = round(math.sqrt(64 / depth))
    ksvd = {
        "patch_depth": depth,
        "patch_size": size,
        "n_scales": 3,
        "dictionary": "adaptive",
        "n_atoms": 256,
        "n_iter": 16,
        "sparsity": min(depth * size**2 // 2, 32),
        "tolerance": 0.95,
        "significance": 3.4,
        "coder": "two-stage",
        "tv_weight": None,
    }

    def term(name: str, method: str, parameters: dict[str, Any], **rest: Any) -> dict[str, Any]:
        return {"name": name, "method": {"name": method, "parameters": parameters}, **rest}

    return [
        term("Low rank", "low_rank", low_rank),
        term("Low rank at 1.3× strength", "low_rank", low_rank, strength=1.3),
        term("K-SVD + TV", "ksvd_tv", ksvd),
        term("Low rank softened", "blur", {"width": 0.8}, limit=0.5, of_baseline=True),
        *(term(f"a blur of {w} px", "blur", {"width": w}, limit=0.5) for w in (1, 2, 4, 8)),
    ]
