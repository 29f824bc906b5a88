import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from twinbeat.core.bundles import map_bundle, write_bundle
from twinbeat.core.errors import DamagedError, TwinbeatError
from twinbeat.core.rows import Floats
from twinbeat.core.state import flatten, restore


class Part(NamedTuple):
    weights: Floats
    limits: tuple[float, float]
    names: list[str]


@dataclass(frozen=True)
class Whole:
    parts: list[Part]
    by_name: dict[str, Part]
    sizes: tuple[int, ...]
    figures: dict[str, float]
    extra: Part | None
    flag: bool = False
    scratch: Any = field(default=None, compare=False)


numbers = st.floats(allow_nan=False)
parts = st.builds(
    Part,
    st.lists(st.floats(width=32), max_size=3).map(lambda cells: np.array(cells, np.float32)),
    st.tuples(numbers, numbers),
    st.lists(st.text(), max_size=2),
)
wholes = st.builds(
    Whole,
    st.lists(parts, max_size=2),
    st.dictionaries(st.sampled_from(["a", "A", "../b", "a.0", ""]), parts),
    st.lists(st.integers(), max_size=2).map(tuple),
    st.dictionaries(st.text(), numbers, max_size=2),
    st.none() | parts,
    st.booleans(),
)
PART = Part(np.ones(2, np.float32), (0.0, np.inf), ["x"])
WHOLE = Whole([PART], {}, (), {}, None, flag=True)


@given(wholes)
def test_state_comes_back_from_disk_as_it_was(tmp_path_factory, whole):
    folder = tmp_path_factory.mktemp("state") / "bundle"
    write_bundle(folder, flatten(whole))
    assert repr(restore(Whole, map_bundle(folder, verify=True))) == repr(whole)
    json.loads((folder / "index.json").read_text(), parse_constant=pytest.fail)


@pytest.mark.parametrize(("state", "kind"), [(None, type(None)), (None, Any), (np.ones(2), Floats)])
def test_state_need_not_have_parts(state, kind):
    np.testing.assert_equal(restore(kind, flatten(state)), state)


def test_a_field_with_a_default_can_be_added_later_and_one_without_cannot():
    stored = flatten(WHOLE)
    del stored["flag"]
    assert restore(Whole, stored).flag is False
    del stored["parts.0.names"]
    with pytest.raises(DamagedError, match=r"no 'parts\.0\.names', which `Whole` needs"):
        restore(Whole, stored)


def test_a_field_that_is_not_compared_is_not_stored():
    assert "scratch" not in flatten(Whole([], {}, (), {}, None, scratch=object()))


@pytest.mark.parametrize("odd", [csr_array(np.eye(2)), np.array(["a"], object), {1, 2}])
def test_what_would_need_pickle_is_refused_by_name(odd):
    with pytest.raises(TwinbeatError, match=r"Cannot store `parts\.0\.weights`"):
        flatten(Whole([PART._replace(weights=odd)], {}, (), {}, None))


def test_a_changed_value_is_damage(tmp_path):
    write_bundle(tmp_path / "bundle", flatten(WHOLE))
    index = tmp_path / "bundle/index.json"
    index.write_text(index.read_text().replace("true", "false"))
    with pytest.raises(DamagedError, match="has changed"):
        map_bundle(tmp_path / "bundle", verify=True)
