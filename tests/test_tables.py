"""Reading files, and splitting their rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurode as nd
from neurode.data.scaling import Scaling
from neurode.data.splits import Deck

CLEAN = "größe,farbe,preis\n1.5,rot,1200\n2.25,grün,30\n,rot,4.5\n-3,grün,7\n0.5,rot,8\n"
EXPECTED = {
    "größe": [1.5, 2.25, np.nan, -3, 0.5],
    "farbe": ["rot", "grün", "rot", "grün", "rot"],
    "preis": [1200, 30, 4.5, 7, 8],
}
VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200,0"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace("\n,", "\nNA,").replace(",", "   "),
    "padding": CLEAN.replace(",", " , "),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "title": "Messung vom Montag\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("-3", "größe,farbe,preis\n-3"),
    "gap word": CLEAN.replace("\n,", "\n?,"),
    "letter case": CLEAN.replace("0.5,rot", "0.5,ROT"),
    "numpy header": "# " + CLEAN.replace("\n,", "\nnan,").replace(",", " "),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200").replace("4,5", "4,50"),
    "currency": CLEAN.replace("1200", '"$1,200.00"'),
}


def read(tmp_path, content):
    (path := tmp_path / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return nd.read_table(path)


@pytest.mark.parametrize("variant", VARIANTS)
def test_files_as_people_save_them(tmp_path, variant):
    pd.testing.assert_frame_equal(read(tmp_path, VARIANTS[variant]), pd.DataFrame(EXPECTED), check_dtype=False)


@pytest.mark.parametrize("content", ["1,2\n3,4\n5,6\n", "1,a\n3,b\n5,a\n"])
def test_a_file_without_a_header_loses_no_row(tmp_path, content):
    assert read(tmp_path, content)["column 1"].tolist() == [1, 3, 5]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n1.234;1\n;2\nNA;3\n", {"a": 1.234, "b": 1}),
        ("a;b\n1.234;1,5\n980;2,5\n", {"a": 1234, "b": 1.5}),
        ("a,b\n1.5 mm,1a\n2 mm,1b\n", {"a": 1.5, "b": "1a"}),
        ("x\n0,5\n1,5\n", {"x": 0.5}),
        ('"a" "y"\n"1" 5 6\n"2" 7 8\n', {"rownames": 1, "a": 5, "y": 6}),
        ("land,2019,2020\nChad,5,3\nPeru,1,1\n", {"land": "Chad", "2019": 5, "2020": 3}),
        ("ΔT,town\n" + "1.5,Łódź\n" + "2.25,Bonn\n" * 40, {"ΔT": 1.5, "town": "Łódź"}),
        ("名前,y\n🙂,1\n🙃,2\n", {"名前": "🙂", "y": 1}),
    ],
)
def test_the_first_row_of_awkward_files(tmp_path, content, expected):
    assert read(tmp_path, content).iloc[0].to_dict() == expected


@pytest.mark.parametrize("content", ["2 2 1\n0 1\n1\n1 1\n0\n", "2 2 1\r\n0 1 1\r\n1 1 0"])
def test_fann_data(tmp_path, content):
    assert read(tmp_path, content).to_dict("list") == {"x1": [0, 1], "x2": [1, 1], "y1": [1, 0]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        (bytes(range(256)) * 4, "not a text file"),
        (CLEAN.replace("30", "3O"), "'preis'.*'3O' in line 3"),
        ("a\tb\n1,234\t1\n5,678\t2\n", "decimals or thousands"),
        ("99999999999 2 1\n0 1\n1\n", "promises 99999999999 pairs"),
        ("a,b\n" + "1,2\n" * 20 + "3,4,5\n", "line 22"),
        ("a," * 30_000 + "\n" + "1," * 30_000, "limit is 20,000"),
        ("a b c\n1 2\n3 4\n5 6 7\n", "line 2 has 2 cells"),
        ("4 2 1\n0 0 0\n0 1 1\n", "promises 4 pairs"),
        ("a,b\n" + "".join(f"{row}.5,1\n<0.5,2\n" for row in range(30)), "'<0.5' in line 3"),
    ],
    ids=range(11),
)
def test_unreadable_files_are_named(tmp_path, content, cause):
    with pytest.raises(nd.InputError, match=cause):
        read(tmp_path, content)


def test_real_messy_files(shared_data):
    assert nd.read_table(shared_data / "messy" / "bikes.csv").shape == (310, 10)
    air = nd.read_table(shared_data / "messy" / "AirQualityUCI.csv")
    assert (air.shape, air["CO(GT)"][0], air["AH"][0]) == ((9357, 15), 2.6, 0.7578)


@given(st.lists(st.integers(0, 30), min_size=2).filter(lambda groups: len(set(groups)) > 1), st.floats(0.05, 0.95))
def test_a_split_has_two_sides_and_no_group_on_both(groups, share):
    groups = np.array(groups)
    kept, held = Deck.deal(groups, groups % 3, 0).split(share)
    assert sorted([*kept, *held]) == list(range(len(groups)))
    assert 0 < len(held) < len(groups)
    assert not set(groups[kept]) & set(groups[held])


def test_classes_keep_their_shares_in_every_fold():
    classes = np.repeat([0, 1, 2], [500, 50, 5])
    deck = Deck.deal(np.arange(555), classes, 0)
    assert [np.bincount(classes[deck.split(0.2, fold)[1]]).tolist() for fold in range(5)] == [[100, 10, 1]] * 5


@given(st.sampled_from([1, 7, 1001, 2500]), st.integers(1, 70), st.booleans())
def test_column_summaries_match_numpy(rows, width, weighted):
    random = np.random.default_rng(width)
    table, counts = 1e9 + random.normal(size=(rows, width)), random.integers(3, size=rows) + (np.arange(rows) == 0)
    table[1:][random.random((rows - 1, width)) < 0.1] = np.nan
    scaling = Scaling.of(table, counts.astype(float) if weighted else None)
    plain = table.repeat(counts, axis=0) - 1e9 if weighted else table - 1e9
    found = scaling.mean - 1e9, scaling.variance, scaling.low - 1e9, scaling.high - 1e9
    np.testing.assert_allclose(
        found, [f(plain, axis=0) for f in (np.nanmean, np.nanvar, np.nanmin, np.nanmax)], atol=1e-6
    )
    np.testing.assert_array_equal(scaling.gaps, np.isnan(table[counts > 0] if weighted else table).sum(axis=0))
