import numpy as np
import pytest

import dynamics as dy
from dynamics import vision

PIXELS = vision.load("pixels", size=8)


def test_accuracy_is_that_of_the_nearest_example_over_all_episodes(tmp_path, draw):
    greys = np.array([[0, 55, 125], [100, 160, 255]])  # no two distances from a query are equal
    for (label, number), grey in np.ndenumerate(greys):
        draw(f"class{label}/{number}.png", (int(grey),) * 3)
    right = [
        abs(query - example) < abs(query - rival)
        for own, other in (greys, greys[::-1])
        for query in own
        for example in own[own != query]
        for rival in other
    ]
    result = vision.few_shot_accuracy(PIXELS, tmp_path, ways=2, episodes=4000, distance="euclidean")
    assert result["accuracy"] == pytest.approx(np.mean(right), abs=0.02)
    with pytest.raises(dy.InputError, match="shots=3 needs 4 images"):
        vision.few_shot_accuracy(PIXELS, tmp_path, ways=2, shots=3)


def test_identical_classes_are_at_chance(tmp_path, draw):
    for label, number in np.ndindex(4, 2):
        draw(f"{label}/{number}.png", "red")
    assert vision.few_shot_accuracy(PIXELS, tmp_path, ways=4, episodes=10)["accuracy"] == 0.25


def test_omniglots_classes_are_its_characters_unless_a_depth_says_alphabets(tmp_path, draw):
    for alphabet, character, drawer in np.ndindex(2, 3, 2):
        draw(f"alphabet{alphabet}/character{character}/{drawer}.png", (100 * alphabet, 50 * character, 9))
    found = [
        vision.few_shot_accuracy(PIXELS, tmp_path, 2, episodes=5, class_depth=depth) for depth in (None, 1)
    ]
    assert [one.attrs["classes"] for one in found] == [6, 2]
