"""A command's arguments as the tables and the job that the library takes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from importlib import import_module
from threading import Thread
from typing import Any

from rarefind.cli.options import task_changes
from rarefind.errors import RarefindError
from rarefind.history.join import open_history
from rarefind.io.nested import TargetName
from rarefind.io.open import open_table
from rarefind.io.table import Table
from rarefind.model.file import load_model
from rarefind.model.model import Model
from rarefind.recipe import load_recipe, parse_setting
from rarefind.scoring.queue import Queue
from rarefind.scoring.sources import History, for_models, open_data
from rarefind.task import Task
from rarefind.training.job import Job

SET_BY_JAX = ("TF_CPP_MIN_LOG_LEVEL", "TPU_SKIP_MDS_QUERY")
Arguments = Mapping[str, Any]


def files_of(given: Arguments) -> list[Any]:
    """All that the command reads, and so must not write."""
    named = (given.get(key) for key in ("data", "model", "models", "like", "test", "history", "labels", "recipe"))
    return [file for value in named if value for file in (value if isinstance(value, list | tuple) else [value])]


def data_of(given: Arguments, expect: Sequence[str], key: str = "data") -> Table:
    return open_table(
        given[key], expect, sheet=given.get("sheet") if key == "data" else None, encoding=given.get("encoding")
    )


def history_of(given: Arguments, expect: Sequence[str]) -> History:
    return open_history(given.get("history") or None, expect, given.get("encoding"))


def labels_in(given: Arguments, task: Task) -> Table | None:
    return (
        open_table(given["labels"], [TargetName(task.target), TargetName("label"), "row"])
        if given.get("labels")
        else None
    )


def table_for(given: Arguments, models: Sequence[Model], task: Task | None = None) -> Table:
    """DATA as these models score it. With a `task`, it is one that holds labels."""
    expect = models[0].expected
    table = open_data(
        given["data"], models[0], task.label_columns if task else (), sheet=given["sheet"], encoding=given["encoding"]
    )
    return for_models(models, table, history_of(given, expect), labels_in(given, task or models[0].task), task)


def queue_of(given: Arguments) -> Queue | None:
    return Queue.of(**{part.name: given[part.name] for part in fields(Queue)})


def job_of(given: Arguments) -> tuple[Table, Job]:
    earlier = load_model(given["like"]) if given.get("like") else None
    if not (given["target"] or earlier or given["labels"]):
        raise RarefindError("Name the column of labels with --target.")
    task = (earlier.next_task if earlier else Task("label")).updated(**task_changes(given))
    changes = dict(map(parse_setting, given["settings"] or []))
    changes |= {"features.encoder": given["encoder"]} if given.get("encoder") else {}
    named = given["recipe"] if isinstance(given["recipe"], str) else None
    recipe = load_recipe(named or (earlier.provenance.recipe if earlier else "default"), given["effort"])
    expect = [*map(TargetName, task.label_columns), *task.entities]
    table, history = data_of(given, expect), history_of(given, expect)
    return table, Job(
        task,
        recipe.with_settings(changes),
        given["seed"],
        given["device"],
        earlier.table_columns if earlier else (),
        history=None if history == "none" else history,
        label_table=labels_in(given, task),
        as_of=given["as_of"],
        carry=given.get("carry") or (),
    )


def load_jax_meanwhile() -> None:
    """Importing JAX takes as long as reading a large file, and the reader leaves the interpreter free."""
    # JAX would add these as it loads, and adding one while Polars reads the environment crashes the process.
    for name in SET_BY_JAX:
        os.environ.setdefault(name, "1")
    Thread(target=import_module, args=["rarefind.engine.ensemble"]).start()
