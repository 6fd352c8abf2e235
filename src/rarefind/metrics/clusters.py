"""How much less rows tell when they come in clusters, such as customers or stretches of time."""

import numpy as np


class Clusters:
    """Weighted rows, and each way in which they are clustered. The arguments are those of `Scored`."""

    def __init__(self, weight: np.ndarray, count: np.ndarray, cluster: np.ndarray | None) -> None:
        self._weight, self._count = weight.astype(float), np.maximum(count, 1)
        ways = [] if cluster is None else list(np.atleast_2d(cluster.T))
        numbered = (np.unique(ids, return_inverse=True) for ids in ways)
        self.ways = [ids for distinct, ids in numbered if len(distinct) < len(ids)]  # with ids from 0

    def design_effect(self, influence: np.ndarray, among: np.ndarray) -> float:
        """How many times as large a figure's variance is as on independent rows (Korn and Graubard, 1998).

        `influence` is the figure's slope in each row's weight, and `among` marks the rows that it is a mean over.
        Of several ways to cluster, the worst counts.
        """
        weight = self._weight * among
        if not weight.any():
            return 1.0
        if np.abs(influence).max() < 1e-12:
            # With no miss at all, nothing shows how misses cluster. Take it that they do as the counted rows do.
            influence = among - weight.sum() / self._weight.sum()
        terms = self._weight * influence
        independent, rows = (
            max(terms**2 @ (1 / self._count), 1e-300),
            weight.sum() ** 2 / (weight**2 @ (1 / self._count)),
        )
        effects = [1.0]
        for ids in self.ways:
            # Only pairs of different rows add, so that a row which stands for many is not taken for a cluster.
            pairs = (np.bincount(ids, terms) ** 2).sum() - terms @ terms
            clusters = effective_number(np.bincount(ids, weight))
            effect = (1 + pairs / independent) * few_clusters_factor(clusters, effective_number(weight))
            # At worst a cluster is worth one row, and a lone cluster shows no spread to say that it is worth more.
            effects.append(rows / clusters if clusters < 1.5 else min(effect, rows / clusters))
        return max(effects)

    def of_share(self, marked: np.ndarray, among: np.ndarray) -> float:
        """The design effect of the share of the `among` rows that are marked."""
        share = self._weight @ (marked & among) / max(self._weight @ among, 1e-300)
        return self.design_effect(among * (marked - share), among)


def effective_number(weight: np.ndarray) -> float:
    """Kish's: this many equal weights would make a mean as precise."""
    return float(weight.sum() ** 2 / (weight @ weight))


def few_clusters_factor(clusters: float, rows: float) -> float:
    """Bessel's and Student's corrections to a variance that is measured between clusters, over those between rows."""
    from scipy.special import stdtrit

    sizes = np.maximum([clusters, rows], 2)
    of_clusters, of_rows = stdtrit(sizes - 1, 0.975) ** 2 * sizes / (sizes - 1)
    return float(of_clusters / of_rows)
