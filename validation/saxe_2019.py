"""The main results of Saxe, McClelland and Ganguli (2019), from the formulas, with simulation on top.

python validation/saxe_2019.py --out out/saxe_2019
"""

import argparse
from pathlib import Path

import numpy as np

import dynamics as dy
from dynamics import theory
from dynamics.plot.style import colour, panels

TREE, DEEP_TREE = dy.tasks.hierarchy(), dy.tasks.hierarchy(depth=3)
DEEP, SHALLOW = (dy.Network(hidden, init="aligned", init_variance=1e-4) for hidden in (16, ()))
RUN = {"learning_rate": 0.01, "epochs": range(0, 4001, 10)}
POINTS = {"ls": "", "marker": "o", "ms": 4, "mfc": "white"}


def both(task: dy.Task, network: dy.Network, **settings) -> list:
    return [function(task, network, **RUN | settings) for function in (dy.predict, dy.simulate)]


def stages(ax, network: dy.Network) -> float:
    predicted, simulated = both(TREE, network)
    dy.plot.modes(predicted, simulated, ax=ax, legend=False)
    return float(abs(predicted - simulated)["mode_strength"].max())


def differentiation(ax) -> float:
    results = both(DEEP_TREE, DEEP, learning_rate=0.03, epochs=range(0, 4001, 25), record="hidden_similarity")
    predicted, simulated = map(theory.differentiation, results)
    dy.plot.differentiation(predicted, ax)
    ax.plot(
        *simulated["position"].values[::8].reshape(-1, 2).T, color="0.3", zorder=1, **POINTS | {"ms": 2.5}
    )
    return float(abs(predicted - simulated)["position"].max())


def illusion(ax) -> float:
    gaps = []
    for index, (name, network) in enumerate({"deep": DEEP, "shallow": SHALLOW}.items()):
        curves = [run["output"].sel(run=0, stimulus="item1", feature="leaf2") for run in both(TREE, network)]
        gaps.append(overlay(ax, curves[0]["epoch"], *curves, index, name, every=15))
    ax.set(xlabel="epoch", ylabel="item 1's belief in its sibling's leaf")
    return max(gaps)


def induction(ax) -> float:
    results = both(DEEP_TREE, DEEP, learning_rate=0.03, record="hidden_activity")
    spreads = [theory.inductive_projection(run, "item1")["projection"] for run in results]
    gaps = []
    for index, (name, item) in enumerate({"sibling": "item2", "cousin": "item3", "distant": "item5"}.items()):
        curves = [spread.sel(stimulus=item) for spread in spreads]
        gaps.append(overlay(ax, curves[0]["epoch"], *curves, index, name, every=15))
    ax.set(xlabel="epoch at which it is taught", ylabel="projection of a feature of item 1")
    return max(gaps)


def typicality(ax) -> float:
    """On a random table, an item's answer to the first prototype is proportional to its typicality."""
    task = dy.Task(None, np.random.default_rng(0).random((12, 20)) < np.linspace(0.15, 0.85, 12)[:, None])
    graded = theory.typicality(task).sel(mode=1).sortby("typicality")
    learned = dy.simulate(task, dy.Network(), learning_rate=0.05, epochs=[3000])["output"].squeeze()
    answers = (learned * graded["prototype"]).sum("feature").sel(stimulus=graded["stimulus"])
    expected = graded["typicality"] * dy.task_svd(task)["target_strength"][0]
    ax.set(xlabel="typicality", ylabel="output along the prototype")
    return overlay(ax, graded["typicality"], expected, answers, 0)


def coherence(ax) -> float:
    """A network with one hidden unit looks for a planted category in a noisy 200 × 400 table."""
    rng, q, shares = np.random.default_rng(0), 0.1, np.linspace(0.1, 0.35, 11)
    found = np.zeros((len(shares), 4))
    for place, draw in np.ndindex(found.shape):
        chance = np.full((200, 400), q)
        chance[:40, :60] = shares[place]
        task = dy.Task(None, (rng.random(chance.shape) < chance) - q)
        run = dy.simulate(task, dy.Network(1), learning_rate=2.0, epochs=[1500], record="hidden_activity")
        unit = run["hidden_activity"].values.ravel()
        found[place, draw] = abs(unit[:40].sum()) / np.linalg.norm(unit) / np.sqrt(40)
    fine = np.linspace(shares[0], shares[-1], 201)
    level = theory.coherence(fine, q, members=40, shared=60, stimuli=200, features=400)
    recovery = theory.signal_in_noise(np.sqrt(level * np.sqrt(0.5)), 0.5)[1]
    ax.plot(level, recovery, color=colour(0))
    ax.plot(level[::20], found.mean(axis=1), color=colour(0), **POINTS)
    ax.set(xlabel="coherence", ylabel="recovery of the category")
    return float(np.abs(found.mean(axis=1) - recovery[::20]).max())


def structure(ax) -> float:
    """The modes of a ring are sinusoids. The second and third are tied, so their projector is drawn."""
    task = dy.tasks.ring(16, 5)
    run = dy.simulate(
        task, dy.Network(3, init_variance=1e-5), learning_rate=0.1, epochs=[4000], record="hidden_similarity"
    )
    learned = run["hidden_similarity"].values[0, 0, 0]
    steps, strengths = np.arange(16), np.abs(np.fft.fft(task.targets[:, 0]))
    expected = (strengths[0] + 2 * strengths[1] * np.cos(2 * np.pi * steps / 16)) / 16
    ax.set(xlabel="steps round the ring", ylabel="hidden similarity, 3 units")
    return overlay(ax, steps, expected, learned, 0)


def overlay(ax, x, predicted, simulated, index: int, name: str = "", every: int = 1) -> float:
    ax.plot(x, predicted, color=colour(index), label=name)
    ax.plot(x[::every], simulated[::every], color=colour(index), **POINTS)
    if name:
        ax.legend(frameon=False, fontsize="small")
    return float(np.abs(np.asarray(predicted) - np.asarray(simulated)).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    out = parser.parse_args().out
    out.mkdir(parents=True, exist_ok=True)
    drawings = {
        "a deep network learns in stages": lambda ax: stages(ax, DEEP),
        "a shallow one does not": lambda ax: stages(ax, SHALLOW),
        "progressive differentiation": differentiation,
        "an illusory correlation": illusion,
        "typicality": typicality,
        "category coherence": coherence,
        "the structure of a ring": structure,
        "inductive projection narrows": induction,
    }
    figure, grid = panels(2, 4, (3.5, 3.0))
    for ax, (title, draw) in zip(grid.flat, drawings.items(), strict=True):
        print(f"{title}: largest gap between theory and simulation {draw(ax):.3g}")
        ax.set_title(title, fontsize="medium")
    figure.savefig(out / "saxe_2019.png", dpi=90)


if __name__ == "__main__":
    main()
