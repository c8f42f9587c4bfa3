"""Figures of a probe's results: by model, by layer, by category, and against the difference between objects."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from dynamics.core.errors import InputError

from .style import (
    GREY,
    LINES,
    axes,
    colour,
    dot,
    finish,
    ink,
    legend,
    lines_of_text,
    literal,
    named,
    next_colour,
    short,
    styled,
    width,
)

_RANGE = (-0.03, 1.03)
_ESTIMATE = ("shape_bias", "low", "high")


def bias_by_model(
    result: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any
) -> Axes:
    """Draw each model's bias and 95% interval, with the baselines, untrained networks and people that the result has.

    Of several layers, the pooled one is drawn, or else each model's last.

    Examples
    --------
    >>> result = vision.shape_bias(["pixels", "edges"], vision.novel_triples(3, pixels=32))
    >>> [name.get_text() for name in dy.plot.bias_by_model(result).get_yticklabels()]
    ['pixels', 'edges']
    """
    models = [(name, main_layer(one)) for name, one in each_model(result, "shape_bias")]
    rows: list[tuple[str, xr.Dataset, dict[str, Any]]] = []
    for number, (name, one) in enumerate(models):
        look = styled(style, color=colour(number), label=None if number else label)
        rows.append((name, one, look))
        if (fresh := _prefixed(one, "untrained")) is not None:
            rows.append(("untrained", fresh, look | {"markerfacecolor": "white", "label": None}))
    shown = dict(models)
    rows += [
        (name, one, {"color": GREY, "marker": "s"}) for name, one in _baselines(result) if name not in shown
    ]
    ax, names = axes(ax, (6.0, 1.2 + 0.3 * (len(rows) + 1))), []
    for row, (name, one, look) in enumerate(rows):
        _point(ax, row, [one[key] for key in _ESTIMATE], look)
        if np.isnan(one["shape_bias"]):
            ax.text(0.5, row, "no bias can be given", ha="center", va="center", fontsize="small", color=GREY)
        names.append(name)
    if "human" in result:
        ax.plot(float(result["human"]), len(names), "D", color=ink(), markersize=dot(1.3))
        names.append("people")
    _name_rows(ax, names)
    ax.set(xlim=_RANGE, xlabel=_label(result))
    if label:
        legend(ax)
    return finish(ax)


def bias_by_layer(
    result: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any
) -> Axes:
    """Draw the bias in each layer with its 95% interval. Models with different layers stand side by side.

    Untrained networks are dashed, and the baselines are grey lines, where the result has them.

    Examples
    --------
    >>> model = vision.load(vision.SmallInception(width=4), size=32, mean=0.5, std=0.5)
    >>> result = vision.shape_bias(model, vision.novel_triples(3, pixels=32), layer="all")
    >>> dy.plot.bias_by_layer(result).get_xticklabels()[0].get_text()
    'stem'
    """
    if "layer" not in getattr(result, "coords", ()):
        raise InputError("This figure needs a result of vision.shape_bias, which has layers.")
    models = [(name, with_layers(one)) for name, one in each_model(result, "shape_bias")]
    ax, names, places = axes(ax, (7.0, 4.2)), list[str](), {}
    # A model shares the places of a deeper one that has all its layers.
    runs: list[dict[str, int]] = []
    for number in sorted(range(len(models)), key=lambda number: -models[number][1].sizes["layer"]):
        layers = models[number][1]["layer"].values.tolist()
        if (run := next((run for run in runs if run.keys() >= set(layers)), None)) is None:
            names += [""] * bool(names)
            runs.append(run := {layer: len(names) + place for place, layer in enumerate(layers)})
            names += layers
        places[number] = np.array([run[layer] for layer in layers])
    for number, (name, one) in enumerate(models):
        look = _look(ax, style, label, name, number, len(models))
        _line(ax, places[number], one, look)
        if (fresh := _prefixed(one, "untrained")) is not None:
            dashed: dict[str, Any] = {"linestyle": "--", "marker": "", "linewidth": width(0.7), "label": None}
            ax.plot(places[number], fresh["shape_bias"], **(look | dashed))
    if "untrained_shape_bias" in result:
        ax.plot([], [], "--", color=ink(), linewidth=width(0.7), label="untrained")
    # Where names must be thinned out, each model keeps its pooled layer's, or else its last.
    stride = -(-len(names) // lines_of_text(ax, 11)[0])
    anchors = [(run, run.get("pooled", max(run.values()))) for run in runs]
    ticks = [place for run, anchor in anchors for place in run.values() if (place - anchor) % stride == 0]
    ax.set_xticks(ticks, [_ending(names[place], 20) for place in ticks], rotation=90, fontsize="small")
    ax.set_xlabel("layer")
    for number, (name, one) in enumerate(_baselines(result)):
        line = LINES[(2, 3, 4)[number % 3]]
        ax.axhline(float(one["shape_bias"]), color=GREY, linestyle=line, linewidth=width(0.6), label=name)
    return _finish(ax, result)


def bias_by_difference(
    curves: xr.Dataset,
    varied: Literal["shape", "colour"] = "shape",
    ax: Axes | None = None,
    *,
    label: str | None = None,
    **style: Any,
) -> Axes:
    """Draw `vision.bias_curves` against the difference in the `varied` cue.

    Examples
    --------
    >>> curves = vision.bias_curves(vision.load("pixels", size=32), [0.25, 1], sets=2)
    >>> dy.plot.bias_by_difference(curves, "colour").get_xlabel()
    'share of the full difference in colour'
    """
    if "difference" not in getattr(curves, "dims", ()) or varied not in ("shape", "colour"):
        raise InputError("This figure needs a result of vision.bias_curves, and varied='shape' or 'colour'.")
    models = list(each_model(curves.sel(varied=varied), "shape_bias"))
    ax, steps = axes(ax), curves["difference"].values
    for number, (name, one) in enumerate(models):
        _line(ax, steps, main_layer(one), _look(ax, style, label, name, number, len(models)))
    ax.set(xscale="log", xlabel=f"share of the full difference in {varied}")
    ax.set_xticks(steps, [f"{step:.2g}" for step in steps])
    ax.minorticks_off()
    return _finish(ax, curves)


def bias_by_category(
    result: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any
) -> Axes:
    """Draw `vision.bias_by_category`, with 95% intervals. A second call on the same axes adds its observers.

    Examples
    --------
    >>> rows = ["subj,object_response,imagename", "net,cat,cat1-dog2.png", "net,cat,dog1-cat2.png"]
    >>> _ = Path("trials.csv").write_text("\\n".join(rows))
    >>> split = vision.bias_by_category(vision.cue_conflict_trials("trials.csv"))
    >>> [name.get_text() for name in dy.plot.bias_by_category(split).get_yticklabels()]
    ['cat', 'dog']
    """
    if "category" not in getattr(result, "dims", ()):
        raise InputError("This figure needs a result of vision.bias_by_category.")
    models = list(each_model(result, "shape_bias"))
    ax = axes(ax, (6.0, 1.4 + result.sizes["category"] * max(0.3, 0.14 * len(models))))
    before = [text.get_text() for text in ax.get_yticklabels()] if ax.lines else []
    names = list(dict.fromkeys([*before, *result["category"].values.tolist()]))
    rows = np.array([names.index(name) for name in result["category"].values])
    for number, (name, one) in enumerate(models):
        look = styled(style, color=next_colour(ax), markersize=dot(), label=named(label, short(name, 32)))
        offset = 0.5 * ((number + 0.5) / len(models) - 0.5) + 0.3 * bool(before)
        _point(ax, rows + offset, [one[key] for key in _ESTIMATE], look, thin=True)
    _name_rows(ax, names)
    ax.set(xlim=_RANGE, xlabel=_label(result), ylabel="category of the shape")
    legend(ax)
    return finish(ax)


def error_consistency(
    result: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any
) -> Axes:
    """Draw `vision.error_consistency` with 95% intervals, and the ceiling between people as a band.

    Examples
    --------
    >>> answers = {"net": "cat dog dog", "subject-01": "cat dog cat", "subject-02": "cat dog dog"}
    >>> rows = [(who, said, f"cat{k}-dog1.png") for who in answers for k, said in enumerate(answers[who].split())]
    >>> pd.DataFrame(rows, columns=["subj", "object_response", "imagename"]).to_csv("trials.csv", index=False)
    >>> trials = vision.cue_conflict_trials("trials.csv")
    >>> dy.plot.error_consistency(vision.error_consistency(trials, trials)).get_yticklabels()[0].get_text()
    'net'
    """
    in_pairs = "pair" in getattr(result, "coords", ())
    rows = list(each_model(result.rename(pair="learner") if in_pairs else result, "kappa"))
    ax = axes(ax, (6.0, 1.4 + 0.3 * (len(rows) + 1)))
    for row, (_, one) in enumerate(rows):
        look = styled(style, color=colour(row), label=None if row else label)
        _point(ax, row, [one[key] for key in ("kappa", "low", "high")], look)
    names = [name.replace(" and ", " and\n", in_pairs) for name, _ in rows]
    if "ceiling" in result and np.isfinite(result["ceiling"]):
        ceiling, low, high = (float(result[f"ceiling{end}"]) for end in ("", "_low", "_high"))
        ax.axvspan(*np.nan_to_num([low, high], nan=ceiling), color=GREY, alpha=0.15, linewidth=0)
        _point(ax, len(names), [ceiling, low, high], {"color": ink(), "marker": "D"})
        names.append("other people")
    ax.axvline(0, color=GREY, linestyle=":", linewidth=width(0.6))
    _name_rows(ax, names)
    ax.set_xlabel("error consistency κ" if in_pairs else "error consistency κ with people")
    if label:
        legend(ax)
    return finish(ax)


def each_model(result: xr.Dataset, variable: str = "low") -> Iterator[tuple[str, xr.Dataset]]:
    """The name and the result of each model."""
    if not isinstance(result, xr.Dataset) or not {variable, "low", "high"} <= set(result):
        raise InputError(f"This figure needs the result of a probe that has {variable!r} with its interval.")
    if "learner" not in result.dims:
        yield (
            str(result["learner"].item() if "learner" in result.coords else result.attrs.get("model", "")),
            result,
        )
    for number in range(result.sizes.get("learner", 0)):
        yield str(result["learner"].values[number]), result.isel(learner=number)


def with_layers(result: xr.Dataset) -> xr.Dataset:
    """One model's result along `layer`, without the layers that only other models have."""
    if "layer" not in result.dims:
        return result.expand_dims("layer")
    return result.dropna("layer", how="all", subset=["shape_bias"])


def main_layer(result: xr.Dataset) -> xr.Dataset:
    """One model's result in its pooled layer, or else in the last that was probed."""
    if "layer" not in result.dims:
        return result
    own = with_layers(result)
    return own.sel(layer="pooled") if "pooled" in own["layer"].values else own.isel(layer=-1)


def _prefixed(result: xr.Dataset, prefix: str) -> xr.Dataset | None:
    """The estimate that `probe_study` keeps under a prefix, if it has one."""
    if f"{prefix}_shape_bias" not in result or result[f"{prefix}_shape_bias"].isnull().all():
        return None
    return xr.Dataset({key: result[f"{prefix}_{key}"].reset_coords(drop=True) for key in _ESTIMATE})


def _baselines(result: xr.Dataset) -> list[tuple[str, xr.Dataset]]:
    found = _prefixed(result, "baseline")
    return [] if found is None else list(each_model(found.rename({found["low"].dims[0]: "learner"})))


def _label(result: xr.Dataset) -> str:
    return literal(
        f"{result.attrs.get('first_cue', 'shape')} bias against {result.attrs.get('second_cue', 'colour')}"
    )


def _ending(name: str, most: int) -> str:
    """The end of a module's name is what tells it from its neighbours."""
    return literal(name if len(name) <= most else f"…{name[1 - most :]}")


def _name_rows(ax: Axes, names: list[str]) -> None:
    """Long names keep both ends, since a model's starts with its family and a checkpoint's ends with its step."""
    most = min(lines_of_text(ax)[0], 44) * 3 // 4

    def cut(line: str) -> str:
        return line if len(line) <= most else f"{line[: most // 2]}…{line[-(most // 2) :]}"

    ax.set_yticks(
        range(len(names)), [literal("\n".join(map(cut, n.split("\n")))) for n in names], fontsize="small"
    )
    ax.set_ylim(len(names) - 0.5, -0.5)


def _look(
    ax: Axes, style: dict[str, Any], label: str | None, name: str, number: int, count: int
) -> dict[str, Any]:
    shade = colour(number) if count > 1 else next_colour(ax)
    entry = label if label and count == 1 else named(label, short(name, 32))
    return styled(style, color=shade, marker="o", markersize=dot(), label=entry)


def _point(ax: Axes, row: Any, estimate: list[Any], look: dict[str, Any], thin: bool = False) -> None:
    look = styled(look, marker="o", markersize=dot(1.4), linestyle="", linewidth=width(0.5 if thin else 1))
    value, low, high = map(np.asarray, estimate)
    ax.hlines(row, low, high, color=look["color"], linewidth=look["linewidth"], alpha=look.get("alpha"))
    ax.plot(value, row, **look)


def _line(ax: Axes, x: np.ndarray, one: xr.Dataset, look: dict[str, Any]) -> None:
    ax.plot(x, one["shape_bias"], **look)
    if len(x) > 1:
        ax.fill_between(x, one["low"], one["high"], color=look["color"], alpha=0.15, linewidth=0)
    else:
        ax.vlines(x, one["low"], one["high"], color=look["color"])


def _finish(ax: Axes, result: xr.Dataset) -> Axes:
    if "human" in result:
        ax.axhline(float(result["human"]), color=ink(), linewidth=width(0.7), label="people")
    ax.set(ylim=_RANGE, ylabel=_label(result))
    legend(ax)
    return finish(ax)
