import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from rarefind.atomic import replacing
from rarefind.io.open import open_table

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX pipes and modes")


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "scores.csv"
    path.touch(0o600)
    with replacing(path) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool, replacing(pipe) as scratch:
        assert scratch == pipe
        read = pool.submit(pipe.read_text)
        scratch.write_text("new")
    assert read.result() == "new"
    assert pipe.is_fifo()


def test_one_column_of_texts_with_equally_many_words_is_not_split_at_spaces(tmp_path):
    (path := tmp_path / "texts.csv").write_text("text\n" + "".join(f"mux rox p{n}x\n" for n in range(30)))
    assert open_table(path).columns == ["text"]
