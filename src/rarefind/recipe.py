"""Every training setting, as typed data. Presets and effort levels are only other values for these."""

import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from rarefind.errors import RarefindError, did_you_mean

PRESETS = Path(__file__).with_name("presets")
NETWORK_SETTINGS = (
    *("layers", "activation", "dropout", "initializer", "prior_bias"),
    *("batch_size", "epochs", "steps_per_epoch"),
    *("features.token_dropout", "loss.gamma", "loss.gate_penalty", "optimizer.", "plateau."),
)


def _text_keys(value: Any) -> Any:
    return {str(label): weight for label, weight in value.items()} if isinstance(value, Mapping) else value


Share = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(ge=0)]
PerLabel = Annotated[dict[str, PositiveFloat], BeforeValidator(_text_keys)]
Auto = Literal["auto"]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Features(Settings):
    numbers: Literal["ramps", "standard"] = Field("ramps", description="piecewise-linear encoding, or standard scores")
    ramps: int = Field(6, ge=1, le=64, description="piecewise-linear bins per number, at quantiles")
    steps: int = Field(6, ge=0, le=64, description="supervised bins per number, where the label changes")
    relations: int = Field(8, ge=0, le=64, description="most relations of two numbers; half as many to a category")
    crosses: int = Field(36, ge=0, le=128, description="most combinations of categories to target-encode")
    target_encoding: bool = Field(True, description="of categories with too many values to one-hot encode them all")
    text: Literal["ngrams", "words"] = Field("ngrams", description="word and character n-grams, or a bag of words")
    vocabulary: PositiveInt = Field(65_536, description="most tokens kept, over all text columns")
    token_dropout: Share = Field(0.7, description="share of a text's tokens hidden in each training step")
    encoder: str = Field("", description="a sentence encoder on Hugging Face, or its folder")
    prompt: str | None = Field(None, description="put before each text for the encoder; unset, the encoder's own")
    long_texts: bool = Field(True, description="score texts far longer than training's by passage")

    @property
    def offsets_dilution(self) -> bool:
        """N-grams are normalised, so a long text dilutes each one. A binary bag of words is not."""
        return self.long_texts and self.text == "ngrams"


class Loss(Settings):
    gamma: float = Field(0, ge=0, le=10, description="focal loss's gamma; 0 is cross-entropy")
    alpha: PositiveFloat | tuple[PositiveFloat, ...] | PerLabel | None = Field(
        None, description="focal loss's weight per class; one number is the rare class's share of two"
    )
    class_weight: PositiveFloat | Literal["balanced"] | PerLabel = Field(
        1.0, description='weight of every class but the largest, "balanced", or a weight per label'
    )
    scale: PositiveFloat = Field(1, description="multiplies the whole loss")
    gate_penalty: float = Field(3e-4, ge=0, description="L1 penalty on a learned gate per input; 0 for no gates")


class Optimizer(Settings):
    name: Literal["adam", "muon", "rmsprop", "sgd"] = Field("adam", description="the update rule")
    rate: PositiveFloat = Field(0.02, description="learning rate")
    weight_decay: float = Field(0.1, ge=0, description="decoupled decay of the weight matrices")
    token_rate: float = Field(0.16, ge=0, description="per-row rate of SGD on token vectors; 0 uses the update rule")
    averaging: Share = Field(0.98, description="decay per step (text: per 4) of the weights' running average; 0 none")


class Sampling(Settings):
    rows: Count = Field(100_000, description="rows kept of a class that has more; 0 keeps every row")
    balance: float = Field(0, ge=0, le=1, description="class mix of the batches: 0 the file's own, 1 equal")
    most_ratio: float = Field(44, ge=0, description="most rows of the largest class in a batch per other row; 0 any")


class Split(Settings):
    folds: int = Field(5, ge=1, le=50, description="networks, each holding out one fold; 1 is a single hold-out")
    repeats: int = Field(1, ge=1, le=20, description="times the folds are dealt, each with networks of its own")
    validation: float = Field(0.2, gt=0, lt=1, description="single hold-out: share of non-test rows to tune on")
    test: Share = Field(0, description="single hold-out: share of rows to judge on; 0 judges on the tuning rows")
    find_time: bool = Field(True, description="split by the event time, if the table has one and none is named")


class History(Settings):
    windows: tuple[str | PositiveFloat, ...] | Auto = Field("auto", description='with --entity, such as ["1h", "7d"]')
    columns: tuple[str, ...] | Auto = Field("auto", description="history columns to use; auto chooses by held-out gain")


class Stopping(Settings):
    metric: Literal["ap", "loss"] = Field("ap", description="held-out measure that picks the epoch to keep")
    patience: Count | Auto = Field("auto", description="epochs without a gain before it stops; 0 never stops early")
    rows: PositiveInt = Field(30_000, description="most held-out rows scored after each epoch")
    min_gain: float = Field(5e-4, ge=0, description="a smaller gain does not renew the patience")


class Plateau(Settings):
    patience: Count = Field(0, description="epochs without a lower held-out loss before the rate drops; 0 never")
    factor: float = Field(0.1, gt=0, lt=1, description="multiplies the learning rate at each drop")
    floor: float = Field(1e-5, ge=0, description="least learning rate")


class Recipe(Settings):
    about: str = Field("A calibrated fold ensemble for any mix of columns", description="one line on the recipe")
    layers: tuple[Annotated[int, Field(ge=1, le=8192)], ...] | Auto = Field(
        "auto", description="widths of the hidden layers; [] is logistic regression; auto suits them to the data"
    )
    linear_rows: Count = Field(300, description="most rows for which layers auto is logistic regression")
    towers: Literal[1, 2] | Auto = Field("auto", description="unlike networks for a table; auto suits the data")
    activation: Literal["relu", "silu", "tanh"] = Field("silu", description="after each hidden layer")
    dropout: Share = Field(0.2, description="share of each hidden layer's units dropped in training")
    initializer: Literal["glorot", "he", "truncated_normal"] = Field("glorot", description="of the weights")
    prior_bias: bool = Field(True, description="start the output's bias at the class mix, or else at zero")
    cascade: Share | Auto = Field(
        "auto", description="scores under this share of the rarest rate use one network; 0 never"
    )
    raw_figures: bool = Field(False, description="also report the last epoch at its raw arg-max, as Keras does")
    batch_size: PositiveInt | Auto = Field("auto", description="rows per step")
    epochs: PositiveInt = Field(100, description="most epochs")
    steps_per_epoch: PositiveInt | Literal["auto", "all"] = Field(
        "auto", description="all is one pass over every training row; otherwise batches are drawn by class mix"
    )
    features: Features = Features.model_construct()
    loss: Loss = Loss.model_construct()
    optimizer: Optimizer = Optimizer.model_construct()
    sampling: Sampling = Sampling.model_construct()
    split: Split = Split.model_construct()
    history: History = History.model_construct()
    stopping: Stopping = Stopping.model_construct()
    plateau: Plateau = Plateau.model_construct()

    def is_linear(self, rows: int) -> bool:
        """Logistic regression has no use for the networks' settings, so under `auto` a change to one asks for them."""
        if self.layers == () and self.loss.gamma:
            raise RarefindError("layers = [] is logistic regression, which has no focal loss: set loss.gamma to 0.")
        defaults = Recipe.model_construct().to_settings()
        changed = [key for key, value in self.to_settings().items() if value != defaults[key]]
        for_networks = any(key.startswith(NETWORK_SETTINGS) for key in changed)
        return self.layers == () or (rows <= self.linear_rows and not for_networks)

    def with_settings(self, settings: Mapping[str, Any]) -> "Recipe":
        """A copy with changes, given by dotted keys (`loss.gamma`) or nested tables."""
        values = self.model_dump()
        keys = dict(_fields(self))
        for key, value in _flatten(settings, keys):
            if key not in keys:
                raise RarefindError(f"There is no setting {key!r}. {_nearest(key, list(keys))}")
            section, _, name = key.rpartition(".")
            (values[section] if section else values)[name] = value
        try:
            return Recipe.model_validate(values)
        except ValidationError as error:
            raise RarefindError(_explain(error, list(keys))) from None

    def to_settings(self) -> dict[str, Any]:
        """Every setting, by its dotted key."""
        return {key: value for key, (value, _) in _fields(self)}

    def to_toml(self) -> str:
        lines, current = [], ""
        for key, (value, description) in _fields(self):
            section, _, name = key.rpartition(".")
            if section != current:
                lines += ["", f"[{section}]"]
                current = section
            assignment = f"# {name} =" if value is None else f"{name} = {_toml(value)}"
            lines.append(f"{assignment:28} # {description}")
        return "\n".join(lines) + "\n"


EFFORTS: dict[str, dict[str, Any]] = {
    "quick": {"split.folds": 3, "stopping.patience": 2, "stopping.min_gain": 2e-3, "sampling.rows": 40_000},
    "normal": {},
    "best": {"split.folds": 20, "features.relations": 16, "sampling.rows": 400_000},
}


def preset_names() -> list[str]:
    return ["default", *sorted(path.stem for path in PRESETS.glob("*.toml"))]


def load_recipe(source: "str | os.PathLike[str] | Recipe" = "default", effort: str = "normal") -> Recipe:
    """A preset by name or a TOML file, at an effort level."""
    if effort not in EFFORTS:
        raise RarefindError(f"There is no effort level {effort!r}. {did_you_mean(str(effort), EFFORTS)}")
    recipe = source if isinstance(source, Recipe) else Recipe.model_construct().with_settings(_read(os.fspath(source)))
    return recipe.with_settings(EFFORTS[effort])


def parse_setting(assignment: str) -> tuple[str, Any]:
    """`key=value` as typed on a command line. The value is TOML, or else a bare word."""
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise RarefindError(f"Write a setting as key=value, such as dropout=0.3, not {assignment!r}.")
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return key, text


def _read(name: str) -> dict[str, Any]:
    if name == "default":
        return {}
    path = PRESETS / f"{name}.toml" if name in preset_names() else Path(name)
    if not path.is_file():
        raise RarefindError(f"There is no recipe or file {name!r}. {did_you_mean(name, preset_names())}")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise RarefindError(f"Cannot read the recipe {name}: {error}") from None


def _fields(settings: Settings, prefix: str = "") -> Iterator[tuple[str, tuple[Any, str | None]]]:
    for name, field in type(settings).model_fields.items():
        value = getattr(settings, name)
        if isinstance(value, Settings):
            yield from _fields(value, f"{name}.")
        else:
            yield prefix + name, (value, field.description)


def _flatten(settings: Mapping[str, Any], keys: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping) and prefix + name not in keys:
            yield from _flatten(value, keys, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _nearest(key: str, keys: list[str]) -> str:
    related = [known for known in keys if key in known.split(".")]
    return f"Did you mean {' or '.join(map(repr, related))}?" if related else did_you_mean(key, keys)


def _explain(error: ValidationError, keys: list[str]) -> str:
    problems = error.errors()
    place = ".".join(map(str, problems[0]["loc"]))
    key = next(key for key in keys if f"{place}.".startswith(f"{key}."))
    matching = [problem for problem in problems if ".".join(map(str, problem["loc"])).startswith(key)]
    reasons = dict.fromkeys(problem["msg"].removeprefix("Input should be ") for problem in matching)
    return f"The setting {key} cannot be {problems[0]['input']!r}: it should be {' or '.join(reasons)}."


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
