"""Which rows training holds in memory, and how they are split."""
