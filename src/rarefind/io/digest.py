"""A hash of a table, to tell later whether a model was trained on it."""

import hashlib
from hashlib import sha256

from rarefind.io.table import Table


def hash_of(table: Table) -> str:
    """Of one file, what `sha256sum` gives. Of several, the same for their bytes end to end."""
    digest, paths = sha256(), dict.fromkeys(part.source.path for part in table.parts if hasattr(part, "source"))
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    for batch in () if paths else table.batches():
        digest.update(batch.hash_rows().to_numpy().tobytes())
    return digest.hexdigest()
