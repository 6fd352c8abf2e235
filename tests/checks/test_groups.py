"""Groups that own their label are found, and columns that merely predict it are left alone."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarefind.columns.batch import Batch
from rarefind.columns.column import Column
from rarefind.sampling import groups
from rarefind.sampling.groups import find_groups

seeds = pytest.mark.parametrize("seed", range(3))
WORDS = np.array([f"w{number}" for number in range(2_000)])


def groups_of(table, y, weight=None, **kinds):
    typed = Batch({name: pl.Series(v) if v.dtype.kind == "U" else v.astype(float) for name, v in table.items()})
    usual = {name: "category" if isinstance(values, pl.Series) else "number" for name, values in typed.items()}
    columns = [Column(name, kind) for name, kind in (usual | kinds).items()]
    return find_groups(columns, typed, y.astype(int), np.ones(len(y)) if weight is None else weight)


class Customers:
    def __init__(self, seed, count=150, copies=10, rate=0.3):
        self.rng, self.count = np.random.default_rng(seed), count
        self.who = self.rng.permutation(np.repeat(np.arange(count), copies))
        self.y = (self.rng.random(count) < rate)[self.who]

    def noise(self, columns=3):
        varying = {f"noise{k}": self.rng.normal(size=len(self.y)) for k in range(columns)}
        return varying | {"channel": self.rng.choice(["web", "shop"], len(self.y))}

    def coarse(self):
        levels = {"age": 60, "city": 30, "plan": 5, "children": 4, "job": 12}
        traits = {name: self.rng.integers(size, size=self.count)[self.who] for name, size in levels.items()}
        return traits | {name: traits[name].astype(str) for name in ("city", "job")}

    def jittered(self, columns, jitter):
        values = self.rng.normal(size=(columns, self.count))[:, self.who]
        values += jitter * self.rng.normal(size=values.shape)
        return {f"x{k}": np.exp(column) if k % 2 else column for k, column in enumerate(values)}

    def texts(self):
        words = self.rng.choice(WORDS, (self.count, 12))[self.who]
        words[np.arange(len(words)), self.rng.integers(12, size=len(words))] = self.rng.choice(WORDS, len(words))
        return np.array([f"Dear sir, {' '.join(row)}" for row in words])

    def are(self, ids):
        """Nearly every row is with the rest of its customer's, and few customers are joined."""
        together = np.mean([np.bincount(ids[self.who == k]).max() / (self.who == k).sum() for k in range(self.count)])
        return together > 0.98 and len(np.unique(ids)) > 0.75 * self.count and (ids[ids] == ids).all()


TRAITS = {
    "some equal": lambda people: people.coarse() | people.noise(),
    "some equal among much noise": lambda people: people.coarse() | people.noise(12),
    "one exact measurement": lambda people: people.jittered(1, 0) | people.noise(),
    "all jittered": lambda people: people.jittered(6, 0.05),
    "three jittered": lambda people: people.jittered(3, 0.01),
    "jittered until they nearly touch": lambda people: people.jittered(6, 0.1),
    "jittered and rounded": lambda people: {name: x.round(1) for name, x in people.jittered(8, 0.02).items()},
    "many loosely jittered": lambda people: people.jittered(20, 0.25),
    "jittered among noise": lambda people: people.jittered(5, 0.03) | people.noise(),
    "equal and jittered": lambda people: people.coarse() | people.jittered(2, 0.1) | people.noise(),
}


@seeds
@pytest.mark.parametrize("shape", [(150, 10, 0.5), (150, 10, 0.1), (600, 3, 0.1)], ids=str)
@pytest.mark.parametrize("traits", TRAITS)
def test_near_copies_are_one_group_and_their_traits_stay_inputs(traits, shape, seed):
    people = Customers(seed, *shape)
    groups = groups_of(TRAITS[traits](people), people.y)
    assert people.are(groups.ids) and groups.columns == [] and groups.note.code == "groups-by-traits"


@seeds
def test_near_identical_texts_are_one_group(seed):
    people = Customers(seed)
    assert people.are(groups_of({"text": people.texts()}, people.y, text="text").ids)


@seeds
@pytest.mark.parametrize("with_traits", [False, True])
@pytest.mark.parametrize("kind", ["name", "serial", "phone"])
def test_an_id_names_the_groups_and_is_no_input(kind, with_traits, seed):
    people = Customers(seed)
    phones = people.rng.choice([2e9, 7e9], 150) + people.rng.integers(10**7, size=150)
    ids = {"name": WORDS, "serial": np.arange(1, 151), "phone": phones}[kind][people.who]
    traits = people.coarse() | people.jittered(2, 0) if with_traits else {}
    groups = groups_of(traits | people.noise() | {"customer": ids}, people.y)
    assert people.are(groups.ids) and groups.columns == ["customer"] and "'customer'" in groups.note


def test_an_ignored_id_names_groups_too_and_its_blanks_name_nobody():
    people = Customers(0)
    names = np.where(np.arange(1500) < 100, "", WORDS[people.who])
    groups = groups_of(people.noise() | {"customer": names}, people.y, customer="ignored")
    assert (groups.ids[:100] == np.arange(100)).all() and len(np.unique(groups.ids)) == 250
    assert groups.columns == [] and "'customer'" in groups.note


def test_a_few_wrong_labels_and_many_classes_do_not_hide_groups():
    people = Customers(0)
    table = people.noise() | {"customer": WORDS[people.who]}
    assert people.are(groups_of(table, people.y ^ (people.rng.random(1500) < 0.02)).ids)
    assert people.are(groups_of(table, people.rng.choice([0, 0, 1, 2], 150)[people.who]).ids)
    many = people.rng.choice([0, 0, 0, 0, 1, 2, 3], 150)[people.who]
    assert people.are(groups_of(table | people.coarse(), many).ids)


def quiet(table, y, weight=None):
    groups = groups_of(table, y, weight)
    return groups.note is None and not groups.columns and (groups.ids == np.arange(len(y))).all()


@seeds
def test_columns_that_only_predict_the_label_are_no_groups(seed):
    rng = np.random.default_rng(seed)
    a, b, merchant = rng.integers(300, size=(3, 6_000))
    x = rng.normal(size=(3, 6_000))
    table = {"a": a, "b": b, "merchant": WORDS[merchant], "kind": WORDS[merchant % 40], "x": x[0], "z": x[0] + x[1] / 9}
    chance = rng.random(6_000)
    assert quiet(table, chance < np.where(merchant < 12, 0.75, 0.002))
    assert quiet(table, merchant < 3)
    assert quiet(table, a > 270) and quiet(table, (a > 100) & (a < 130))
    assert quiet(table, x[0] > 1.5) and quiet(table, x[1] > 1.5)
    assert quiet({"kind": table["kind"], "x": x[0]}, merchant % 40 < 6)
    assert quiet({"a": a % 30, "b": b % 30, "x": x[0]}, a % 30 == b % 30)
    assert quiet({"amount": np.where(chance < 0.05, a % 10 * 100 + 99, np.exp(5 + x[0]).round(2))}, chance < 0.05)


@seeds
def test_customers_whose_rows_have_labels_of_their_own_are_no_groups(seed):
    people = Customers(seed, 700, 2)
    assert quiet(people.jittered(5, 0.01) | {"customer": WORDS[people.who]}, people.rng.random(1400) < 0.45)


def test_a_group_is_not_wholly_rare_because_its_common_rows_were_not_sampled():
    people = Customers(0, 2_000, 10, 0.1)
    y = people.y & (people.rng.random(20_000) < 0.4)
    kept = y | (people.rng.random(20_000) < 0.03)
    assert quiet({"card": WORDS[people.who][kept]}, y[kept], np.where(y, 1, 1 / 0.03)[kept])


CELLS = {
    "number": st.sampled_from([0, 1, 2.5, -3, 1e300, -1e300, np.nan, np.inf, -np.inf]),
    "category": st.sampled_from(["", "a", "b", "c"]),
    "text": st.sampled_from(["", "?!", "one two", "two three four", "返金してください"]),
}


@pytest.mark.filterwarnings("error")
@settings(max_examples=25)
@given(st.data(), st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=4), st.integers(1, 12))
def test_any_table_gets_valid_group_ids(data, kinds, copies):
    def repeated(cells):
        return np.repeat(data.draw(st.lists(cells, min_size=24, max_size=24)), copies)

    table = {f"c{k}": repeated(CELLS[kind]) for k, kind in enumerate(kinds)}
    ids = groups_of(table, repeated(st.integers(0, 2)), **dict(zip(table, kinds, strict=True))).ids
    assert (ids[ids] == ids).all() and (ids <= np.arange(len(ids))).all()


@pytest.mark.parametrize(("classes", "common"), [(200, 0), (20, 0), (100, 150), (12, 150)])
def test_a_code_that_looks_up_one_of_many_labels_is_no_group(classes, common):
    code = np.random.default_rng(0).integers(300, size=3_000)
    assert quiet({"product": WORDS[code]}, np.where(code < common, 0, code % classes))


@pytest.mark.parametrize("owns_label", [True, False])
def test_all_the_rows_are_searched_only_if_a_sample_shows_groups(monkeypatch, owns_label):
    searched, candidates = [], groups._candidates
    monkeypatch.setattr(groups, "SAMPLE_COMMON", 2_000)
    monkeypatch.setattr(groups, "_candidates", lambda *given: searched.append(given[1].height) or candidates(*given))
    customers = Customers(0, count=2_000, rate=0.02)
    y = customers.y if owns_label else customers.rng.permutation(customers.y)
    found = groups_of(customers.noise() | {"id": customers.who.astype(str)}, y)
    assert searched[0] < 3_000 and searched[1:] == [20_000] * owns_label
    assert found.columns == ["id"] * owns_label and customers.are(found.ids) == owns_label
