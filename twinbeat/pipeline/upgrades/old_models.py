"""The state of each built-in model, as earlier formats stored it."""

import json
from itertools import pairwise

from twinbeat.core.rows import starts_of
from twinbeat.core.state import Flat, flatten
from twinbeat.pipeline.upgrades.old_names import TYPED, renamed, with_scalars
from twinbeat.pipeline.upgrades.old_vectors import with_fitted_table, with_placed_table

_SCALARS = ("ridge", "typical_value", "timed", "confidence", "mean", "global_mean", "events")
_COMMON = {
    r"(links|by_item|by_user)_(\w+)": r"\1.\2",
    "raters|item_means|global_mean": r"means.\g<0>",
    "vectors|present|items|slots|live|fitted_live": r"tier.\g<0>",
    "index": "tier.lists",
}
_FITTED = {
    "blend": {
        r"(for_you|similar)_fold(\d)_weights": r"\1.folds.\2.weights",
        r"(for_you|similar)_fold(\d)_(\w+)": r"\1.folds.\2.forest.\3",
        r"values_fold(\d)_(\w+)": r"values.layers.\1.forest.\2",
        r"(for_you|similar|values)_(weights|limits)": r"\1.\2",
    },
    "siamese": {
        r"statistics_(\d+)": r"encoder.statistics.\1",
        "vocabulary|rarities": r"encoder.\g<0>",
        "table|mixer": r"encoder.network.\g<0>",
    },
    "c5": {
        r"committee_(\w+)": r"shrinkage.restarts.\1",
        "strengths|weights|interactions": r"shrinkage.\g<0>",
    },
}
_PLACED = {
    "c5": {
        "column_(levels|terms)": r"column_terms.\1",
        r"(row|column|block)_(\w+)": r"\1s.\2",
        "profiles|cohort": r"cohorts.\g<0>",
        "committee_columns": "restart_columns",
    },
    "user-knn": {"range": "value_range"},
}


def upgraded_fitted(model: str, arrays: Flat, format: int) -> Flat:
    return with_fitted_table(arrays if format >= TYPED else _typed_fitted(model, arrays))


def upgraded_placed(model: str, arrays: Flat, format: int) -> Flat:
    return with_placed_table(arrays if format >= TYPED else _typed_placed(model, arrays))


def _typed_fitted(model: str, arrays: Flat) -> Flat:
    flat = renamed(with_scalars(arrays, _SCALARS), _COMMON | _FITTED.get(model, {}))
    match model:
        case "blend":
            flat |= _blend(arrays)
        case "siamese":
            columns, report = (json.loads(arrays[name].tobytes()) for name in ("fields", "report"))
            flat |= {"encoder.columns": columns, "encoder.statistics": len(columns)}
            flat |= {"losses": report["objectives"][0], "contributions": report["contributions"]}
        case "c5":
            spans = pairwise(starts_of(arrays["objective_counts"]))
            flat["objectives"] = [arrays["objectives"][start:end].tolist() for start, end in spans]
        case "svd":
            flat["penalties"] = 2
            for side, penalty in enumerate(arrays["penalties"].tolist()):
                parts = zip(("factors", "typical", "bias"), penalty, strict=True)
                flat |= {f"penalties.{side}.{name}": part for name, part in parts}
    return flat


def _typed_placed(model: str, arrays: Flat) -> Flat:
    scalars = with_scalars(arrays, (*_SCALARS, "unseen_mean"))
    flat = renamed(scalars, _COMMON | _PLACED.get(model, {}))
    if "value_range" in flat:
        flat |= flatten(tuple(flat["value_range"].tolist()), "value_range")
    return flat


def _blend(arrays: Flat) -> Flat:
    def names(array: str) -> list[str]:
        return list(arrays[array].tobytes().decode().split())

    flat: Flat = {
        "values.predictors": names("values_members"),
        "values.scorers": names("values_witnesses"),
        "values.layers": len(arrays["values_weights"]),
        **{f"values.layers.{n}.weights": row for n, row in enumerate(arrays["values_weights"])},
    }
    for task in ("for_you", "similar"):
        folds, knows_new = arrays[f"{task}_shape"].tolist()
        flat |= {f"{task}.folds": folds, f"{task}.knows_new": bool(knows_new)}
        flat[f"{task}.members"] = names(f"{task}_advisers")
    return flat
