import numpy as np
import polars as pl
import pytest

from twinbeat.core.state import flatten, restore
from twinbeat.models.features.featuriser import Featuriser
from twinbeat.models.features.hashing import hash_texts
from twinbeat.sources.attributes import attribute_schema

TYPES = {name: name for name in ("text", "category", "tags", "number", "vector", "image")}
TYPES |= {"latitude": "latitude", "longitude": "longitude"}


def table(types=TYPES, **columns):
    return pl.DataFrame(columns, {name: attribute_schema(types)[name] for name in columns})


FULL = table(
    text=["Blue chair", "Red table", "", None],
    category=["home", "garden", "home", None],
    tags=[["a", "b"], ["b", None], [], None],
    number=[1.0, 20.0, 300.0, None],
    vector=[[1.0, 0.0], [0.0, 2.0], [1.0, 1.0], None],
    image=["a.png", "b.png", "c.png", None],
    latitude=[48.8, 45.7, 1.0, None],
    longitude=[2.3, 4.8, None, None],
)


def dense(featuriser, features):
    rows = featuriser.read_joined(features)
    matrix = np.zeros((len(features), featuriser.size))
    np.add.at(matrix, (rows.owners, rows.columns), rows.values)
    return matrix[:, 1:]


def likeness_to_first(**columns):
    features = table(**columns)
    matrix = dense(Featuriser.fit(features, {name: name for name in columns}), features)
    return matrix[1:] @ matrix[0] / (matrix[0] @ matrix[0])


def test_the_hash_gives_the_published_values_of_fnv_1a():
    keys = hash_texts(pl.Series(["skipped", "", "a", "foobar"])[1:])
    assert keys.tolist() == [0xCBF29CE484222325, 0xAF63DC4C8601EC8C, 0x85944171F73967E8]


@pytest.mark.parametrize(
    "texts",
    [
        ["Chaise bleue", "chaise rouge", "Table verte"],
        ["синий стул", "СТУЛ", "красная лампа"],
        ["青い木製の椅子", "赤い椅子", "電気自動車"],
        ["เก้าอี้สีฟ้า", "เก้าอี้ไม้", "รถยนต"],
        ["नीली कुर्सी", "लाल कुर्सी", "बड़ा मेज़"],
    ],
)
def test_texts_that_share_a_word_are_alike_in_any_script(texts):
    near, far = likeness_to_first(text=texts)
    assert near > 0.1 > far


def test_case_accents_and_width_do_not_matter():
    np.testing.assert_allclose(likeness_to_first(text=["Café 2", "CAFE \uff12"]), 1, 1e-6)


def test_near_numbers_and_places_are_alike_even_across_the_date_line():
    numbers = likeness_to_first(number=[50.0, 52.0, 90.0, *range(100)])
    assert numbers[0] > 0.4 > numbers[1]
    places = likeness_to_first(latitude=[10, 10, 10, 10], longitude=[179.99, -179.99, 178, 0])
    assert places[0] > places[1] > places[2] == 0


def test_a_row_does_not_depend_on_its_batch_or_on_storage():
    featuriser = Featuriser.fit(FULL, TYPES)
    stored = restore(Featuriser, flatten(featuriser))
    singly = np.vstack([dense(stored, FULL[row]) for row in range(4)])
    np.testing.assert_array_equal(singly, dense(featuriser, FULL))
    assert singly[:3].any(axis=1).all()
    assert not singly[3].any()
    assert "image" not in featuriser.read(FULL).known


@pytest.mark.parametrize(
    "odd",
    [
        table(number=[np.inf, -np.inf, np.nan, None]),
        table(vector=[[1.0], [0.0, 0.0], [np.nan, 1.0], [None, 1.0]]),
        table(category=["never seen"] * 4, latitude=[48.8] * 4),
        pl.DataFrame({"number": ["cheap"] * 4, "vector": [True] * 4, "category": [[1]] * 4}),
        pl.DataFrame({"tags": [{"a": 1}] * 4, "vector": [[[1.0]]] * 4, "number": [None] * 4}),
    ],
)
def test_unusable_values_count_as_missing(odd):
    featuriser, text = Featuriser.fit(FULL, TYPES), FULL.select("text")
    np.testing.assert_array_equal(dense(featuriser, text.hstack(odd)), dense(featuriser, text))


def test_an_extreme_number_counts_as_the_largest_seen():
    matrix = dense(Featuriser.fit(FULL, TYPES), pl.DataFrame({"number": [10**9, 300]}))
    assert matrix[0].any()
    np.testing.assert_array_equal(*matrix)


@pytest.mark.parametrize("seen", [FULL[:0], FULL[3]])
def test_columns_that_were_empty_at_the_fit_give_no_inputs(seen):
    assert dense(Featuriser.fit(seen, TYPES), FULL).shape == (4, 0)


def test_the_sketch_estimates_the_cosine_of_unseen_texts():
    words = np.random.default_rng(0).integers(30, size=(100, 5))
    texts = table(text=[" ".join(f"w{word}" for word in set(row)) for row in words.tolist()])
    inputs = Featuriser.fit(FULL, TYPES).read(texts)
    tokens = inputs.texts["text"]
    exact = np.zeros((100, len(tokens.columns)))
    exact[tokens.owners, np.unique(tokens.columns, return_inverse=True)[1]] = tokens.values
    sketches = inputs.sketch(160)
    assert np.std(sketches @ sketches.T - exact @ exact.T) < 1.2 / 160**0.5
