"""The sections of a report on cue conflict and error consistency."""

import json

import numpy as np
import pandas as pd

from dynamics import plot
from dynamics.core.errors import listing
from dynamics.plot.probe import each_model
from dynamics.plot.style import ink

from .measures import (
    ESTIMATE,
    Parts,
    preparation,
    say_pairs,
    stacked,
    tidy,
    worded_estimate,
)
from .page import Report


def add_cue_conflict(report: Report, parts: Parts) -> None:
    result, lines = parts["cue_conflict"], []
    models = dict(each_model(result))
    for name, one in models.items():
        counts = f"{int(one['shape_decisions'])} shape and {int(one['texture_decisions'])} texture decisions"
        if one["above_chance"]:
            lines.append(
                f"{name}, cue conflict: shape bias {worded_estimate(one, 'shape_bias')}, from {counts}."
            )
        else:
            lines.append(
                f"{name}, cue conflict: its {counts} on {one.sizes['image']:,} images could be chance, "
                "so no bias is claimed."
            )
    lines.append(f"People have {float(result['human']):.3f} (Geirhos et al. 2019, all their images).")
    report.finding(" ".join(lines), "cue_conflict")
    if "conflict_paired" in parts:
        say_pairs(report, parts["conflict_paired"], "In cue conflict")
    if skipped := json.loads(result.attrs.get("skipped", "[]")):
        report.say(
            f"Left out of cue conflict, for want of ImageNet's classes or of text: {listing(skipped)}."
        )
    categories = parts["category"].assign_attrs(model=next(iter(models)))
    ax, tables = plot.bias_by_category(categories), [stacked(dict(each_model(categories)))]
    if "people_category" in parts:
        people = parts["people_category"].assign_attrs(model="people")
        plot.bias_by_category(people, ax, color=ink(), marker="D")
        tables.append(stacked({"people": people}))
    claimed = result.assign({key: result[key].where(result["above_chance"]) for key in ESTIMATE})
    scalars = [name for name, values in result.items() if set(values.dims) <= {"learner"}]
    report.section(
        "Cue conflict",
        "Each image has the shape of one category and the texture of another. The bias is the share of shape "
        f"decisions among those for either. {result.attrs['images_without_conflict']} images whose shape and "
        "texture agree are left out of it.",
        figures={"cue_conflict": plot.bias_by_model(claimed), "bias_by_category": ax},
        tables={"cue_conflict": stacked({name: one[scalars] for name, one in models.items()})}
        | ({"cue_conflict_differences": tidy(parts["conflict_paired"])} if "conflict_paired" in parts else {})
        | {
            "bias_by_category": pd.concat(tables, ignore_index=True),
            "cue_conflict_preprocessing": preparation(result),
            "decisions": stacked(
                {name: one[["decision", "margin", "precision"]] for name, one in models.items()}
            ),
        },
    )
    _consistency(report, parts)


def _consistency(report: Report, parts: Parts) -> None:
    stems = {"consistency": "error_consistency", "model_consistency": "error_consistency_of_models"}
    if not (found := {stem: parts[key] for key, stem in stems.items() if key in parts}):
        return
    if (people := parts.get("consistency")) is not None:
        each = [f"{name} {worded_estimate(one, 'kappa')}" for name, one in each_model(people)]
        ceiling = float(people["ceiling"])
        report.finding(
            f"Error consistency with {people.attrs['people']} people on {people.attrs['images']:,} images: "
            f"{'; '.join(each)}."
            + (f" Between two people it is {ceiling:.3f}." if np.isfinite(ceiling) else ""),
            "error_consistency",
        )
    report.section(
        "Error consistency",
        "Cohen's κ between two observers' right and wrong answers, where the shape is right. It is 0 if they "
        "agree no more than their accuracies imply.",
        figures={"error_consistency": plot.error_consistency(next(iter(found.values())))},
        tables={stem: tidy(one) for stem, one in found.items()},
    )
