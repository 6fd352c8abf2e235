"""Options that several commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rarefind.errors import RarefindError
from rarefind.goal import FORMS, Goal, parse_share
from rarefind.notes import check_language

COLUMNS, LABELS, LOGS, LEARNING, FILES = "Columns", "Labels", "Time and history", "Learning", "Input and output"
FREE = "a free name"


def option(metavar: str | None, help: str, panel: str | None, *names: str, **more: Any) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel=panel, **more)


Text = str | None
Texts = list[str] | None
Data = Annotated[
    str, Argument(metavar="DATA", help="A CSV, Parquet, Excel or JSON Lines file, a folder, a glob, or -.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file, from train.")]

Use = Annotated[Texts, option("COL", "Learn from this column only. Repeat for more.", COLUMNS)]
Drop = Annotated[Texts, option("COL", "Leave this column out. Repeat for more.", COLUMNS)]
Keep = Annotated[Texts, option("COL", "Use this column, though it looks like a leak or an id.", COLUMNS)]
Types = Annotated[Texts, option("COL=KIND", "Read a column as a number, category, text or date.", COLUMNS, "--type")]
Id = Annotated[Text, option("COL", "The column that names each row.", COLUMNS)]
Group = Annotated[Text, option("COL", "Keep rows with the same value on one side of each split.", COLUMNS)]
Allow = Annotated[Texts, option("COL", "Go on though this input is blank, unreadable or new.", COLUMNS)]

TargetColumn = Annotated[
    Texts, option("COL", "The column of labels. Repeat it for tags of 0 and 1.", LABELS, "--target")
]
Tags = Annotated[Text, option("SEPARATOR", "Each cell of the target lists tags, separated so.", LABELS)]
Unknown = Annotated[Text, option("SHARE", "How much live traffic is of classes not in DATA.", LABELS)]
LabelFile = Annotated[Text, option("FILE", "Labels by id or row, or the ids of the rare rows.", LABELS, "--labels")]
BlankIs = Annotated[Text, option("LABEL", "The label that a blank stands for.", LABELS)]
Positive = Annotated[Text, option("LABEL", "The label to look for. By default it is the rarer.", LABELS)]
Weight = Annotated[Text, option("COL", "How many rows each row stands for.", LABELS)]
BaseRate = Annotated[float | None, option("P", "The true share of rare rows, if DATA was down-sampled.", LABELS)]

Time = Annotated[Text, option("COL|none", "The event time. By default it is found; none shuffles.", LOGS)]
Entities = Annotated[Texts, option("COL", "Learn from the past of this customer, card or shop.", LOGS, "--entity")]
LabelDelay = Annotated[Text, option("7d|N", "How long after its row a label is known.", LOGS)]
LabelTime = Annotated[Text, option("COL", "The column that says when each label was known.", LOGS)]
AsOf = Annotated[Text, option("TIME", "When the labels were taken. By default, at the last row.", LOGS)]
HistoryFile = Annotated[Text, option("LOG|none", "Earlier rows, for history; none starts cold.", LOGS, "--history")]

GOAL_HELP = f"{FORMS}."
Threshold = Annotated[Text, option("GOAL", GOAL_HELP, LEARNING, show_default="f1")]
Like = Annotated[Path | None, option("MODEL", "Reuse this model's task, columns and recipe.", LEARNING)]
RecipeName = Annotated[Text, option("NAME|FILE", "A preset or a TOML file.", LEARNING)]
SettingList = Annotated[Texts, option("KEY=VALUE", "Change one of the recipe's settings.", LEARNING, "--set")]
Effort = Annotated[str, option("quick|normal|best", "Trade time for quality.", LEARNING)]
EncoderName = Annotated[Text, option("NAME", "A sentence encoder on Hugging Face.", LEARNING)]
Seed = Annotated[int, option("N", "The same seed gives the same model.", LEARNING, min=0)]
Device = Annotated[str, option("auto|cpu|gpu", "Where to train.", LEARNING)]

QUEUE = "The queue"
Top = Annotated[int | None, option("N", "Only the N rows likeliest to be rare.", QUEUE, min=1)]
Per = Annotated[Text, option("day|week|month", "That many in each period.", QUEUE)]
RankBy = Annotated[Text, option("COL", "Rank by expected loss: this amount times the probability.", QUEUE)]
Case = Annotated[Text, option("COL", "Make one alert of the rows that share this value.", QUEUE)]
Class = Annotated[Text, option("LABEL", "Rank by this class's probability.", QUEUE, "--class")]

Sheet = Annotated[Text, option("NAME", "The sheet of a workbook to read.", FILES)]
TextEncoding = Annotated[Text, option("NAME", "The text's encoding, such as cp1252.", FILES)]
Cluster = Annotated[Text, option("ADDRESS|local", "Spread the work over a Ray cluster, a file per task.", FILES)]
Json = Annotated[bool, option(None, "Print one JSON object, and nothing else.", FILES, "--json")]
PagePath = Annotated[Path | None, option("PAGE", "The HTML page.", FILES, "--report", "--out", show_default=FREE)]
TablePath = Annotated[Path | None, option("FILE", "A .csv, .tsv, .parquet or .jsonl file.", FILES, show_default="-")]
Carry = Annotated[Texts, option("COL", "Copy this column to the output too.", FILES)]
Lang = Annotated[str, option("en|ja", "The language of the HTML page.", FILES, callback=check_language)]
ShowRows = Annotated[bool, option(None, "Put the likely wrong labels' cells on the page.", FILES, "--show-rows")]


# Each command's parameters of these names are fields of a Task.
TASK_FIELDS = (
    "target",
    "positive",
    "base_rate",
    "weight",
    "group",
    "id",
    "entities",
    "label_delay",
    "label_time",
    "blank_is",
    "tags",
    "use",
    "drop",
    "keep",
)


def task_changes(given: Mapping[str, Any]) -> dict[str, Any]:
    """A command's arguments, as `Task.updated` takes them."""
    for assignment in (types := given.get("types") or []):
        if "=" not in assignment:
            raise RarefindError(f"Write --type as COLUMN=KIND, such as postcode=category, not {assignment!r}.")
    time, goal = given.get("time"), given.get("threshold")
    return {name: given.get(name) for name in TASK_FIELDS} | {
        "time": False if time and time.lower() == "none" else time,
        "unknown": parse_share(given.get("unknown")),
        "goal": Goal.parse(goal) if goal else None,
        "types": {name: kind.strip().lower() for name, _, kind in (each.rpartition("=") for each in types)},
    }
