from itertools import permutations, product

import numpy as np
import pytest

import dynamics as dy
from dynamics import vision


def named(triples):
    return {tuple(triples.image_names[image] for image in row) for row in triples.index}


def test_labelled_images_give_every_triple_of_any_two_cues(tmp_path, draw):
    labels = list(product(["dax", "wug", "zup"], ["fur", "wood"], ["red", "blue"]))
    for number, label in enumerate(labels):
        draw("_".join(label) + ".png", (number, 0, 0))

    def expected(first, second):
        def differ(one, other):
            return [cue for cue in range(3) if one[cue] != other[cue]]

        return {
            tuple("_".join(label) + ".png" for label in (probe, a, b))
            for probe, a, b in permutations(labels, 3)
            if (differ(probe, a), differ(probe, b)) == ([second], [first])
        }

    assert named(vision.read_triples(tmp_path)) == expected(0, 2)
    assert named(vision.read_triples(tmp_path, cues=("color", "texture"))) == expected(2, 1)


def test_a_table_from_windows_and_a_folder_for_each_triple_agree(tmp_path, draw):
    for number, name in enumerate(["probe", "shape_match", "colour_match"]):
        draw(f"set/one/{name}.png", (number, 0, 0))
    text = "\ufeffMy triples\r\n\r\nColor Match;Probe;Shape Match\r\n"
    text += r"one\colour_match.PNG;one\probe.png;One\shape_match.png"
    (tmp_path / "set/list.csv").write_text(text, encoding="utf-8")
    expected = {("one/probe.png", "one/shape_match.png", "one/colour_match.png")}
    assert named(vision.read_triples(tmp_path / "set/list.csv")) == expected
    assert named(vision.read_triples(tmp_path / "set")) == expected


def test_a_missing_image_is_named_with_its_row(tmp_path, draw):
    draw("a.png", "red")
    (tmp_path / "t.csv").write_text("probe,shape_match,colour_match\na.png,a.png,a.png\na.png,b.png,a.png\n")
    with pytest.raises(dy.InputError, match=r"b.png \(row 3\)"):
        vision.read_triples(tmp_path / "t.csv")


def test_images_in_no_triple_are_not_dropped_silently(tmp_path, draw):
    for number, name in enumerate(["a_red", "a_blue", "b_red", "c_green"]):
        draw(f"{name}.png", (number, 0, 0))
    with pytest.warns(UserWarning, match="c_green.png"):
        assert len(vision.read_triples(tmp_path)) == 1


@pytest.mark.parametrize("words", [("red", "blue"), ("rot", "blau")])
def test_names_with_the_colour_first_are_refused_with_the_pattern_that_reads_them(words, tmp_path, draw):
    for (word, colour), (number, shape) in product(
        zip(words, np.array([[200, 0, 0], [0, 0, 200]]), strict=True), enumerate(["disc", "wedge"])
    ):
        draw(f"{word}_{shape}.png", tuple((colour + number).tolist()))
    with pytest.raises(dy.InputError, match=r"look like colours.*pattern='\{colour\}_\{shape\}'"):
        vision.read_triples(tmp_path)
    triple = (f"{words[0]}_disc.png", f"{words[1]}_disc.png", f"{words[0]}_wedge.png")
    assert triple in named(vision.read_triples(tmp_path, pattern="{colour}_{shape}"))


def test_labels_that_differ_in_case_width_or_a_full_stop_are_one(tmp_path, draw):
    for number in range(4):
        draw(f"{number}.png", (number, 0, 0))
    text = "image,shape,colour\n0.png,Dax,red\n1.png,dax.,BLUE\n2.png,ｗｕｇ,Red\n3.png,wug,blue\n"
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    assert len(vision.read_triples(tmp_path / "t.csv")) == 4
