import numpy as np
import pytest

from agent.language import weights


@pytest.fixture
def trainings(monkeypatch, tmp_path):
    """How often it has trained, after being asked once more."""
    monkeypatch.setattr(weights, "user_cache_path", lambda name: tmp_path / "cache")
    runs = []

    def ask(depends_on="the examples"):
        found = weights.remembered(lambda: runs.append(1) or np.eye(2), depends_on=depends_on)
        assert (found == np.eye(2)).all()
        return len(runs)

    return ask


def test_it_trains_again_only_when_what_it_depends_on_changes(trainings):
    assert [trainings(), trainings(), trainings("other examples")] == [1, 1, 2]


def test_a_damaged_cache_is_replaced(trainings, tmp_path):
    trainings()
    [kept] = (tmp_path / "cache").iterdir()
    kept.write_bytes(kept.read_bytes()[:-40])
    assert [trainings(), trainings()] == [2, 2]


def test_it_works_where_nothing_can_be_written(trainings, tmp_path):
    (tmp_path / "cache").write_text("A file is in the folder's way.")
    assert [trainings(), trainings()] == [1, 2]
