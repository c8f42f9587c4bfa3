import pytest

import dynamics as dy

TASK = dy.tasks.hierarchy()


@pytest.mark.parametrize(
    ("family", "network", "time_per_block", "stages"),
    [
        ("shallow", dy.Network((), init_variance=1e-3), 2.0, "no"),
        ("lazy", dy.Network(init_variance=2.0), 0.3, "no"),
        ("linear", dy.Network(init_variance=1e-4), 3.0, "yes"),
        ("relu", dy.Network(activation="relu", init_variance=1e-4), 4.0, "yes"),
    ],
)
def test_the_generating_family_is_best_or_tied(family, network, time_per_block, stages, cohort):
    ranking = dy.compare(cohort(network, time_per_block), TASK)
    assert ranking["learner"].values.tolist()[:4] == ["shallow", "linear", "lazy", "relu"]
    assert ranking["tied"].sel(learner=family)
    assert ranking.attrs["stage_like"] == stages


def test_stages_are_found_where_unequal_speeds_smooth_the_mean(cohort):
    ranking = dy.compare(cohort(dy.Network(init_variance=1e-4), 3.0, spread=0.9), TASK)
    assert ranking.attrs["best"] == "linear"


def test_people_who_guess_tell_no_learners_apart(cohort):
    assert dy.compare(cohort(dy.Network(), 3.0, sharpness=0, people=12), TASK)["tied"].all()


def test_a_groups_means_have_nobody_to_hold_out(cohort):
    with pytest.raises(dy.InputError, match="holds participants out"):
        dy.compare(cohort(dy.Network(), 3.0, people=5).mean("participant"), TASK)


def test_winning_where_linear_networks_cannot_learn_is_no_sign_of_stages():
    task, gradual = dy.tasks.shepard(2), dy.Network(activation="relu", init_variance=2.0)
    ranking = dy.compare(dy.simulate_participants(task, gradual, participants=8, blocks=4), task)
    assert (ranking.attrs["best"], ranking.attrs["stage_like"]) == ("relu", "undecided")
