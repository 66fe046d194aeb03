"""The ways in which a spreadsheet saves a table again. Each takes a DataFrame of text and a path without a suffix."""

import re

import pandas as pd


def _text(frame, path, *, start="", separator="\t", line_end="\n", encoding="utf-8"):
    path = path.with_suffix(".csv")
    path.write_bytes((start + frame.to_csv(sep=separator, index=False).replace("\n", line_end)).encode(encoding))
    return path


def _decimal_commas(frame):
    return frame.map(lambda cell: cell.replace(".", ",") if re.fullmatch(r"-?\d*\.\d+(e[-+]\d+)?", cell) else cell)


def _other_case(frame):
    """In the header, and in every other row; paths and n/a are left alone."""
    frame = frame.copy()
    words = [name for name in frame if name != "image"]
    frame.loc[1::2, words] = frame.loc[1::2, words].map(lambda cell: cell if cell == "n/a" else cell.swapcase())
    return frame.rename(columns=str.swapcase)


def _padded(frame):
    return frame.map(lambda cell: f" {cell}  ").rename(columns=lambda name: f" {name} ")


def _workbook(frame, path):
    def typed(cell):
        return float(cell) if re.fullmatch(r"-?(0|[1-9]\d*)?(\.\d+)?", cell) and cell.strip("-") else cell

    frame.map(typed).to_excel(path.with_suffix(".xlsx"), index=False)
    return path.with_suffix(".xlsx")


FORMS = {
    "semicolons": lambda frame, path: _text(_decimal_commas(frame), path, separator=";"),
    "bom": lambda frame, path: _text(frame, path, separator=",", encoding="utf-8-sig"),
    "crlf": lambda frame, path: _text(frame, path, line_end="\r\n"),
    "case": lambda frame, path: _text(_other_case(frame), path),
    "padded": lambda frame, path: _text(_padded(frame), path, separator=","),
    "empty rows": lambda frame, path: _text(
        frame, path, separator=",", line_end="\n" + "," * (frame.shape[1] - 1) + "\n"
    ),
    "title": lambda frame, path: _text(frame, path, start="Subject list, by run and condition\n\n"),
    "xlsx": _workbook,
    "all at once": lambda frame, path: _text(
        _padded(_other_case(_decimal_commas(frame))),
        path,
        start="Pilot study;;\r\n",
        separator=";",
        line_end="\r\n;;\r\n",
        encoding="utf-8-sig",
    ),
}


def as_text(path):
    return pd.read_csv(path, sep=" " if path.suffix == ".txt" else "\t", dtype=str, keep_default_na=False)
