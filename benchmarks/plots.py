"""The classic exercises' curves, as means over the seeds."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

Summaries = dict[str, list[dict]]  # by recipe, then seed


def draw(text: Summaries, fraud: Summaries, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, summaries in {"tweets": text, "fraud": fraud}.items():
        figure = Figure(figsize=(9, 3.2), layout="constrained")
        for axes, key in zip(figure.subplots(1, 2), ("loss", "accuracy"), strict=True):
            for colour, (recipe, seeds) in enumerate(summaries.items()):
                for prefix, rows, style in (("", "training", "--"), ("val_", "validation", "-")):
                    means = np.mean([[record[prefix + key] for record in run["history"]] for run in seeds], axis=0)
                    axes.plot(range(1, len(means) + 1), means, f"C{colour}{style}", label=f"{recipe}, {rows}")
            # The fraud presets' losses are of different sizes.
            axes.set(title=key, xlabel="epoch", yscale="log" if (name, key) == ("fraud", "loss") else "linear")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.spines[["top", "right"]].set_visible(False)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
        # Text stays text, and nothing changes from run to run.
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
            figure.savefig(folder / f"{name}.svg", metadata={"Date": None})
