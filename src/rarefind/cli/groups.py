"""Sets of options that several commands take whole. A command gets them as keyword arguments."""

import inspect
from collections.abc import Callable
from typing import TypeVar

from rarefind.cli import options

Command = TypeVar("Command", bound=Callable[..., None])


def learning(
    target: options.TargetColumn = None,
    labels: options.LabelFile = None,
    tags: options.Tags = None,
    blank_is: options.BlankIs = None,
    positive: options.Positive = None,
    weight: options.Weight = None,
    base_rate: options.BaseRate = None,
    unknown: options.Unknown = None,
    use: options.Use = None,
    drop: options.Drop = None,
    keep: options.Keep = None,
    types: options.Types = None,
    id: options.Id = None,
    group: options.Group = None,
    time: options.Time = None,
    entities: options.Entities = None,
    label_delay: options.LabelDelay = None,
    label_time: options.LabelTime = None,
    as_of: options.AsOf = None,
    history: options.HistoryFile = None,
    threshold: options.Threshold = None,
    settings: options.SettingList = None,
    effort: options.Effort = "normal",
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """What to learn, and how."""


def replaying(history: options.HistoryFile = None, labels: options.LabelFile = None) -> None:
    """The earlier rows that a model with history needs."""


def ranking(
    top: options.Top = None,
    per: options.Per = None,
    rank_by: options.RankBy = None,
    case: options.Case = None,
    label: options.Class = None,
) -> None:
    """The fields of a Queue."""


def reading(
    sheet: options.Sheet = None,
    encoding: options.TextEncoding = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """For any command that reads a table."""


def taking(*groups: Callable[..., None]) -> Callable[[Command], Command]:
    """Typer reads a command's options from its signature, so the groups' parameters replace its `**given`."""

    def extend(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        shared = [parameter for group in groups for parameter in inspect.signature(group).parameters.values()]
        required = [parameter for parameter in own if parameter.default is parameter.empty]
        parameters = [*required, *shared, *own[len(required) :]]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return extend
