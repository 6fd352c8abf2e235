"""The description in a format 1 file, rewritten as format 2."""

import re
from ast import literal_eval
from contextlib import suppress
from string import Formatter
from typing import Any

from rarefind.notes import Note, templates

Record = dict[str, Any]


def from_format_1(old: Record) -> Record:
    """Arrays are named in the description and stay as they are."""
    summary, shares, encoding = old["summary"], old["shares"], old["encoding"]
    encoding["missing_flags"] = encoding["gaps"]
    for category in encoding["categories"]:
        category["one_hot"] = category["flagged"]
    scorer = {key: old[key] for key in ("named", "encoding", "calibration", "blend")} | {
        "columns": [column | {"reason": _note(column["reason"])} for column in old["columns"]],
        "members": [_member(member) for member in old["members"]],
        "activation": old["recipe"]["activation"],
        "gamma": old["recipe"]["loss"]["gamma"],
        "common": shares.index(max(shares)),
        "cascade": max(min(shares), 1e-12) / 20,
    }
    histograms = [record | {"skipped": _note(record["skipped"])} for record in old["profile"]["histograms"]]
    reference = {key: old[key] for key in ("typical", "fingerprints")} | {"histograms": histograms}
    provenance = {"version": "0.1.0", "settings": _settings(old["recipe"]), "seed": summary["seed"]}
    return {
        "task": _task(old),
        "scorer": scorer,
        "decision": {key: old[key] for key in ("labels", "rare", "shares", "rule", "held_out", "costs")},
        "reference": reference | {key: summary[key] for key in ("rows", "importance")},
        "provenance": provenance | {"report": _report(summary)},
    }


def _task(old: Record) -> Record:
    """Format 1 kept the columns' roles only as the reasons for ignoring them, and the base rate only as a note."""

    def ignored_as(*reasons: str) -> list[str]:
        return [column["name"] for column in old["columns"] if column["reason"] in reasons]

    summary, positive = old["summary"], old["rule"]["positive"]
    stated = any(note.startswith("Weighted the common class") for note in summary["notes"])
    return {
        "target": old["target"],
        "positive": None if positive is None else old["labels"]["values"][positive],
        "base_rate": float(f"{sum(old['shares'][k] for k in old['rare']):.9g}") if stated else None,
        "goal": old["goal"],
        "weight": next(iter(ignored_as("the row weight")), None),
        "time": summary["time"],
        "group": summary["group"],
        "drop": ignored_as("dropped on request", "not among the columns chosen", "not in the earlier model"),
    }


def _member(old: Record) -> Record:
    numeric = old["signals"]
    numeric |= {"target_encodings": numeric["crosses"], "bound": numeric["reach"], "selected": numeric["numbers"]}
    weights = {name.replace(".signals", ".numeric"): array for name, array in old["weights"].items()}
    return {"numeric": numeric, "weights": weights}


def _settings(recipe: Record) -> Record:
    """With the settings that format 1 inferred from others."""
    every_row = recipe["steps_per_epoch"] == "all"
    features = recipe["features"]
    features["target_encoding"] = features["numbers"] != "standard" or features["relations"] + features["crosses"] > 0
    recipe["sampling"]["most_ratio"] = 0 if every_row else 44
    recipe["split"]["find_time"] = not every_row
    recipe["stopping"]["rows"] = 150_000 if every_row else 30_000
    return recipe | {"prior_bias": recipe["optimizer"]["averaging"] > 0, "raw_figures": every_row}


def _report(summary: Record) -> Record:
    return summary | {
        "checks": [check | {"message": _note(check["message"])} for check in summary["checks"]],
        "notes": [_note(note) for note in summary["notes"]],
        "reasons": {name: _note(reason) for name, reason in summary["reasons"].items()},
        "recipe": Note.of(summary["recipe"]).to_dict(),
        "method": _note(summary["method"]),
    }


def _note(english: str) -> Record | None:
    return _recognised(english).to_dict() if english else None


def _recognised(english: str) -> Note:
    """Format 1 stored finished English. Finding its template again lets a page word it in another language."""
    for code, template in templates().items():
        gaps = list(Formatter().parse(template["en"]))
        # A gap with a noun, as in "3 rows", holds the count alone.
        pattern = "".join(
            re.escape(text)
            + ("" if not name else rf"([\d,]+) {spec}s?" if spec and spec[0].isalpha() else "(.{1,300}?)")
            for text, name, spec, _ in gaps
        )
        more = "(?: (.+))?" if template["en"].endswith(".") else "()"
        if code not in ("both", "verbatim", "in-part") and (found := re.fullmatch(pattern + more, english[:2_000])):
            *spelled, rest = found.groups()
            with suppress(ValueError, SyntaxError):
                named = zip((gap for gap in gaps if gap[1]), spelled, strict=True)
                note = Note(
                    code, **{str(name): literal_eval(text) if quoted else text for (_, name, _, quoted), text in named}
                )
                if (whole := note.then(_recognised(rest)) if rest else note) == english:
                    return whole
    return Note("verbatim", text=english)
