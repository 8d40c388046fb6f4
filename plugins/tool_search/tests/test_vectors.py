"""The cache of vectors, which needs no real model."""

import pytest

vectors = pytest.importorskip("toolhost_tool_search.embeddings.vectors")
np = pytest.importorskip("numpy")


class Lengths:
    digest = "lengths"

    def __init__(self):
        self.embedded = []

    def embed(self, text):
        self.embedded.append(text)
        return np.array([len(text)], np.float32)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors.platformdirs, "user_cache_path", lambda name: tmp_path)
    return tmp_path / "tool_search" / vectors._FILE


def test_a_later_start_embeds_only_new_texts():
    vectors.Vectors(Lengths()).of(["a", "bb"])
    later = Lengths()
    assert vectors.Vectors(later).of(["bb", "ccc", "a", "ccc"]).tolist() == [[2], [3], [1], [3]]
    assert later.embedded == ["ccc"]


def test_a_damaged_cache_costs_only_a_warning(cache, caplog):
    cache.parent.mkdir()
    cache.write_text("not a database")
    assert vectors.Vectors(Lengths()).of(["bb"]).tolist() == [[2]]
    assert "delete it if it is damaged" in caplog.text
