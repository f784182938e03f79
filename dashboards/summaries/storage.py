"""A data frame as a line of JSON, followed by the bytes of a NumPy record array.

The JSON has each field's type. A column of text is stored as places in a list, which the JSON has too. NumPy's own
files take a quarter of a millisecond each to open, and a view of a long period reads hundreds.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def pack(frame: pd.DataFrame) -> bytes:
    columns, texts = {}, {}
    for name in frame.columns:
        values = frame[name].to_numpy()
        if values.dtype == object:
            values, distinct = pd.factorize(values)
            texts[name] = distinct.tolist()
        columns[name] = _narrowed(values)
    fields = [(name, values.dtype.str) for name, values in columns.items()]
    rows = np.rec.fromarrays(list(columns.values()), np.dtype(fields))
    return json.dumps({"fields": fields, "texts": texts}).encode() + b"\n" + rows.tobytes()


def unpack(archives: Sequence[bytes]) -> pd.DataFrame:
    """The rows of one or more archives with the same columns. Numbers have 64 bits, and text is categorical."""
    parts = list(map(_opened, archives))
    columns: dict[str, Any] = {}
    for name in parts[0][0].dtype.names or ():
        if name in parts[0][1]:
            texts = sorted({text for _, own in parts for text in own[name]})
            places = {text: place for place, text in enumerate(texts)}
            codes = [np.array([places[text] for text in own[name]], np.int64)[rows[name]] for rows, own in parts]
            columns[name] = pd.Categorical.from_codes(np.concatenate(codes), pd.Index(texts, dtype=str))
        else:
            columns[name] = np.concatenate([np.zeros(0, np.int64), *(rows[name] for rows, _ in parts)])
    return pd.DataFrame(columns, copy=False)


def unpack_numbers(archive: bytes) -> NDArray[np.void]:
    """The rows of an archive that has no text, as a record array. Many small frames would be slow to make."""
    return _opened(archive)[0]


def _opened(archive: bytes) -> tuple[NDArray[np.void], dict[str, list[str]]]:
    end = archive.index(b"\n")
    header = json.loads(archive[:end])
    return np.frombuffer(archive, list(map(tuple, header["fields"])), offset=end + 1), header["texts"]


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """Integers in as few bytes as will hold them."""
    if values.dtype.kind != "i":
        return values
    return values.astype(np.min_scalar_type(-1 - int(np.abs(values).max(initial=0))))
