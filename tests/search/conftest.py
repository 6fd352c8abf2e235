import pytest


@pytest.fixture(autouse=True)
def pools_folder(tmp_path, monkeypatch):
    """Each test starts with no pool in the cache, and leaves none in the user's."""
    monkeypatch.setattr("rarefind.search.cache.cache_folder", lambda: tmp_path)
    return tmp_path / "pools"
