"""A large file is skimmed and then read once, and its sample is right whatever the skim missed."""

import pickle

import numpy as np
import polars as pl
import pytest

from rarefind.cluster import run_task
from rarefind.errors import RarefindError
from rarefind.io import decoding
from rarefind.io.delimited import DelimitedPart
from rarefind.io.open import open_table
from rarefind.parallel import mapping_with
from rarefind.recipe import load_recipe
from rarefind.sampling import sample
from rarefind.task import Task
from rarefind.training.job import Job
from rarefind.training.sample import read_sample

ROWS, KEPT = 60_000, 8_000


@pytest.fixture(scope="module")
def payments():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=ROWS).round(2)
    label = np.where(risk + rng.normal(size=ROWS) / 2 > 2.3, "fraud", "fine")
    return pl.DataFrame({"at": np.arange(ROWS), "risk": risk, "size": rng.gamma(2, size=ROWS).round(2), "y": label})


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Gives the dataset, and how many times over the rows were parsed."""
    parsed, read_strictly = [], DelimitedPart._read_strictly
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 1 << 17)
    monkeypatch.setattr(sample, "WHOLE_BYTES", 1 << 19)
    monkeypatch.setattr(
        DelimitedPart, "_read_strictly", lambda part, block: parsed.append(len(block)) or read_strictly(part, block)
    )

    def run(frame, kept=KEPT, parts=1, **roles):
        parsed.clear()
        for number, part in enumerate(frame.iter_slices(-(-frame.height // parts))):
            part.write_csv(tmp_path / f"{number}.csv")
        recipe = load_recipe().with_settings({"sampling.rows": kept})
        data = read_sample(open_table(tmp_path, ["y"]), Job(Task("y", **roles), recipe))
        return data, sum(parsed) / sum(path.stat().st_size for path in tmp_path.iterdir())

    return run


def assert_stands_for(data, frame):
    rows, counts = data.rows, [(frame["y"] == label).sum() for label in data.labels.values]
    assert data.census.rows.tolist() == counts and sum(counts) == frame["y"].count()
    assert np.bincount(rows.y, rows.weight) == pytest.approx(counts)
    assert rows.raw["at"].cast(int).to_list() == frame["at"][rows.position].to_list()
    assert np.array(data.labels.values)[rows.y].tolist() == frame["y"][rows.position].to_list()
    common = rows.y == data.labels.index("fine")
    assert (~common).sum() == (frame["y"] != "fine").sum()
    assert 0.6 * KEPT < common.sum() < 1.4 * KEPT
    truth = frame.filter(y="fine")
    assert np.average(data.typed["size"], weights=rows.weight * common) == pytest.approx(truth["size"].mean(), 0.04)
    # Hard negatives: the common rows that look rare are kept far more often than the rest.
    assert (common & (data.typed["risk"] > 2)).sum() > 2 * (truth["risk"] > 2).mean() * common.sum()


@pytest.mark.parametrize("parts", [1, 3])
def test_a_large_file_is_parsed_about_once(read, payments, parts):
    data, passes = read(payments, parts=parts)
    assert_stands_for(data, payments)
    assert passes < 1.2


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("by", ["y", "risk", "size"])
def test_a_sorted_file_is_sampled_fairly(read, payments, by, descending):
    ordered = payments.sort(by, descending=descending)
    assert_stands_for(read(ordered)[0], ordered)


@pytest.mark.parametrize("label", ["theft", "unknown"])
def test_a_class_that_the_skim_missed_is_kept_whole(read, payments, label):
    frame = payments.with_columns(payments["y"].clone().scatter(range(2_000, 2_030), label).scatter([5, 9_000], None))
    assert_stands_for(read(frame)[0], frame)


@pytest.mark.parametrize(
    ("rows", "kept", "parts", "most"), [(2_000, KEPT, 1, 1), (2_000, KEPT, 40, 1), (ROWS, 0, 1, 1.2)]
)
def test_a_table_that_is_kept_whole_is_parsed_once(read, payments, rows, kept, parts, most):
    data, passes = read(payments[:rows], kept, parts)
    assert passes <= most and (data.rows.weight == 1).all()
    assert data.rows.position.tolist() == data.rows.raw["at"].cast(int).to_list() == list(range(rows))


def test_a_fault_is_reported_at_its_own_row_though_the_skim_met_it(read, payments):
    weights = pl.Series("w", np.ones(ROWS)).scatter(range(2_000, ROWS), -1)
    with pytest.raises(RarefindError, match="row 2001 is not"):
        read(payments.with_columns(weights), weight="w")


def test_kinds_do_not_depend_on_the_labels(read, payments):
    is_rare = pl.col("y") == "fraud"
    frame = payments.with_columns(
        # Among a sample that favours the rare rows, over a tenth of these would be no numbers.
        fee=pl.when(is_rare).then(pl.format("case {}", "at")).otherwise(pl.col("size").cast(pl.String)),
        refund=pl.when(is_rare & (pl.col("at") % 100 == 0)).then("size"),
    )
    shuffled = frame.with_columns(pl.col("y").shuffle(0))
    kinds, shuffled_kinds = ({c.name: c.kind for c in read(rows)[0].columns} for rows in (frame, shuffled))
    assert kinds["fee"] == shuffled_kinds["fee"] == "number"
    assert kinds["refund"] == "number"  # Too seldom filled to show in the plain rows.


def test_workers_give_the_same_sample(read, payments):
    def elsewhere(function, pieces):
        return [pickle.loads(run_task(pickle.dumps(function), pickle.dumps(piece))) for piece in pieces]

    here = read(payments, parts=3)[0].rows
    with mapping_with(elsewhere):
        there = read(payments, parts=3)[0].rows
    assert here.position.tolist() == there.position.tolist() and here.weight.tolist() == there.weight.tolist()
