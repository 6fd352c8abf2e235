"""A hash of a table, to tell later whether a model was trained on it."""

import hashlib

from xxhash import xxh3_128

from rarefind.io.table import Table


def hash_of(table: Table) -> str:
    """What `xxh128sum` gives for its files' bytes, end to end. SHA-256 would take as long as parsing them."""
    digest, paths = xxh3_128(), dict.fromkeys(part.source.path for part in table.parts if hasattr(part, "source"))
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    for batch in () if paths else table.batches():
        digest.update(batch.hash_rows().to_numpy().tobytes())
    return digest.hexdigest()
