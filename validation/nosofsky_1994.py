"""ALCOVE, fitted to each person's own sequence of trials, on Shepard's six category types."""

import os

import dynamics as dy

file = f"{os.environ['DYNAMICS_DATA']}/nosof94tld.csv.gz"
trials = dy.read_trials(
    file, participant="subj", stimulus="logstim", choices="resp", feedback="cat", group="type"
)
task = dy.tasks.shepard(1)  # for the eight stimuli; each person's categories come from their own feedback
best = dy.fit(trials, task, learner="alcove")
print(best.attrs["check"], best[["estimate", "low", "high"]].to_pandas(), sep="\n")
dy.plot.fitted_levels(best).flat[0].figure.savefig("nosofsky_1994.png", dpi=80)
