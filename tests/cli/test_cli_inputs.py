"""Matrices, vectors and losses, from files and typed in place."""

import argparse
import math

import pytest

from lecam import InputError
from lecam.cli.tables import add_table_options, load_loss, load_matrix, load_vector


def flags(*words, observations=False):
    parser = argparse.ArgumentParser()
    add_table_options(parser, observations=observations)
    return parser.parse_args(words)


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (tmp_path / "input.csv").write_text(text)
        return str(tmp_path / "input.csv")

    return saved


@pytest.mark.parametrize(
    ("text", "rows", "columns"),
    [
        ("0,1\n4,0", [0, 1], [0, 1]),
        ("y,a,b\nu,0,1\nv,4,0", ["u", "v"], ["a", "b"]),
        (",0,1\n0,0,1\n1,4,0", ["0", "1"], ["0", "1"]),
        ("y,2021,2022\n0,0,1\n1,4,0", ["0", "1"], ["2021", "2022"]),
    ],
)
def test_labelled_and_bare_matrices(saved, text, rows, columns):
    matrix = load_matrix(flags(), saved(text), "loss").to_dict("split")
    assert matrix == {"index": rows, "columns": columns, "data": [[0, 1], [4, 0]]}


def test_costs_may_be_negative_infinite_or_look_like_totals(saved):
    matrix = load_matrix(flags(), saved("10,-1,inf\n20,5,0\n30,4,inf"), "loss")
    assert matrix.to_numpy().tolist() == [[10, -1, math.inf], [20, 5, 0], [30, 4, math.inf]]


def test_flags_reach_a_matrix_only_when_there_is_no_main_table(saved):
    path = saved("u,0,1\nv,4,0")
    assert load_matrix(flags("--no-header"), path, "loss").shape == (2, 2)
    with pytest.raises(InputError, match="top left cell"):
        load_matrix(flags("--no-header", observations=True), path, "loss")


@pytest.mark.parametrize("text", ["0,1;1/4,inf", "0 1; .25 inf", "[[0, 1], [0.25, inf]]"])
def test_typed_matrices(text):
    assert load_loss(flags(), text).to_numpy().tolist() == [[0, 1], [0.25, math.inf]]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("0.2,0.8", [0, 1]),
        ("0.2\n0.8", [0, 1]),
        ("p\n0.2\n0.8", [0, 1]),
        ("a,b\n0.2,0.8", ["a", "b"]),
        ("a,0.2\nb,0.8", ["a", "b"]),
        ("y;p\n0;0,2\n1;0,8", ["0", "1"]),
    ],
)
def test_vectors(saved, text, names):
    vector = load_vector(flags(), saved(text), "prior")
    assert (vector.index.tolist(), vector.tolist()) == (names, [0.2, 0.8])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1;4", "row 2 has 1"),
        ("0,x;4,0", "row 1, column 2 is 'x'"),
        ("0,1/0;4,0", "'1/0'"),
        ("logg", "zero-one, log, brier"),
        ("costs,old.csv", "No such file"),
    ],
)
def test_bad_losses(text, message):
    with pytest.raises(InputError, match=message):
        load_loss(flags(), text)


def test_typed_decimal_commas_are_not_guessed():
    assert load_vector(flags(), "1/4,3/4", "prior").tolist() == [0.25, 0.75]
    with pytest.raises(InputError, match="decimal points"):
        load_vector(flags(), "0,25;0,75", "prior")
