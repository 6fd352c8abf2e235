"""Well-known formats that are not read: how to recognise each, and what to do with it."""

import re

from rarefind.errors import RarefindError

_UNPACK = "Unpack it first, or pipe it: {} | rarefind ... -"
_PANDAS = "Convert it, as with pandas.{}(FILE).to_csv('data.csv', index=False)"
_EXPORT = "Export the table as CSV or Parquet"

# The first bytes, the name, and the way out.
_FORMATS = [
    (rb"(?i:(\s|%[^\n]*\n)*+@relation\s)", "an ARFF file from Weka", "Convert it with scipy.io.arff.loadarff or Weka"),
    (
        rb"SQLite format 3\0",
        "an SQLite database",
        "Pipe a query: sqlite3 -csv -header FILE 'SELECT ...' | rarefind ... -",
    ),
    (rb".{8}DUCK.\0", "a DuckDB database", "Pipe a query: duckdb -csv FILE 'SELECT ...' | rarefind ... -"),
    (rb"\0\x01\0\0Standard (Jet|ACE)", "an Access database", "Pipe a table: mdb-export FILE TABLE | rarefind ... -"),
    (rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\0", "a Stata file", _PANDAS.format("read_stata")),
    (rb"\$FL[23]@", "an SPSS file", _PANDAS.format("read_spss")),
    (rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB", "a SAS file", _PANDAS.format("read_sas")),
    (rb"RD[AX][23]\n|X\n\0\0\0", "an R data file", "Load it in R, and save it with write.csv"),
    (rb"MATLAB \d\.\d MAT-file", "a MATLAB file", "Load it in MATLAB, and save it with writetable"),
    (rb"\x89HDF", "an HDF5 file", _PANDAS.format("read_hdf")),
    (rb"ARROW1\0|FEA1.\0", "an Arrow or Feather file", _PANDAS.format("read_feather")),
    (rb"ORC.{0,9}[\0-\x08]", "an ORC file", _PANDAS.format("read_orc")),
    (rb"Obj\x01", "an Avro file", "Convert it, as with polars.read_avro(FILE).write_parquet('data.parquet')"),
    (rb"\x93NUMPY", "a NumPy array", "Load it with numpy.load, and pass it to rarefind.Classifier"),
    (rb"\x80[\x02-\x05]", "a Python pickle", _EXPORT),
    (rb"(?i:\s*<(\?xml|!doctype html|html))", "an XML or HTML page", _PANDAS.format("read_xml") + ", or read_html"),
    (rb"[-+]?\d+( \d+:[-+.\de]+)+ ?\r?\n", "a LIBSVM file", "Convert it with sklearn.datasets.load_svmlight_file"),
    (rb"%PDF-", "a PDF document", _EXPORT),
    (rb"\x28\xb5\x2f\xfd", "packed with Zstandard", _UNPACK.format("zstd -dc FILE")),
    (rb"\x04\x22\x4d\x18", "packed with LZ4", _UNPACK.format("lz4 -dc FILE")),
    (rb"7z\xbc\xaf", "a 7-Zip archive", _UNPACK.format("7z e -so FILE")),
    (rb"Rar!\x1a", "a RAR archive", _UNPACK.format("unrar p -inul FILE")),
    (rb".{257}ustar[\0 ]", "a tar archive", _UNPACK.format("tar -xOf FILE")),
]


def refuse_unsupported(name: str, start: bytes) -> None:
    for pattern, what, advice in _FORMATS:
        if re.match(pattern, start, re.DOTALL):
            raise RarefindError(f"{name} is {what}, and rarefind does not read that. {advice}")
