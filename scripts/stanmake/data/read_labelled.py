"""SPSS's and Stata's files, which pyreadstat reads."""

import io
import re

import pandas as pd
import pyarrow as pa

from stanmake import late
from stanmake.data.read_binary import damage_reported
from stanmake.data.read_grid import Notes, Options, check_size
from stanmake.data.read_typed import Column, as_times, coded

SPSS_START = re.compile(rb"\$FL[23]@\(#\)")
# Before Stata 13: the format's number, the order of bytes, and a 1.
STATA_START = re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01")


def is_labelled(raw: bytes) -> bool:
    return bool(SPSS_START.match(raw) or STATA_START.match(raw))


def read_labelled(raw: bytes, name: str, options: Options, notes: Notes) -> list[Column]:
    """Values that the file declares to be missing are gaps."""
    library = late.module("pyreadstat")
    is_spss = SPSS_START.match(raw)
    read = library.read_sav if is_spss else library.read_dta
    with damage_reported(name, "an SPSS file" if is_spss else "a Stata file"):
        about = read(io.BytesIO(raw), metadataonly=True, encoding=options.encoding)[1]
        check_size(name, rows=about.number_rows or 0, columns=about.number_columns)
        frame, about = read(io.BytesIO(raw), encoding=options.encoding)
    columns = []
    for own, values in frame.items():
        if pd.api.types.infer_dtype(values) in ("datetime", "datetime64"):
            column = Column(own, as_times(pd.to_datetime(values)))
        elif pd.api.types.infer_dtype(values) == "time":
            column = Column(
                own, pa.array(values, from_pandas=True).cast(pa.time32("s"), safe=False)
            )
        elif names := about.variable_value_labels.get(own):
            column = coded(own, values, names, options, notes)
        else:
            column = Column(own, pa.array(values, from_pandas=True))
        column.description = about.column_names_to_labels.get(own) or ""
        columns.append(column)
    return columns
