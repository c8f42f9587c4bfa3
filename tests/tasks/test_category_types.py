import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import dynamics as dy


@pytest.mark.parametrize("number", range(1, 7))
def test_the_categories_are_those_that_people_were_taught(number, data):
    trials = pd.read_csv(data / "nosof94tld.csv.gz").query("type == @number and cat.notna()")
    taught = trials.groupby("logstim")["cat"].first()
    assert (
        pd.factorize(taught)[0].tolist() == pd.factorize(dy.tasks.shepard(number).targets[:, 0])[0].tolist()
    )


def test_only_types_one_and_four_are_linearly_separable():
    def separable(task):
        signed = (2 * task.targets[:, :1] - 1) * task.inputs
        return linprog(np.zeros(6), -signed, -np.ones(8), bounds=(None, None)).success

    assert [separable(dy.tasks.shepard(n)) for n in range(1, 7)] == [True, False, False, True, False, False]
