"""A file's text, and the formats that hold no table as text."""

import codecs
import gzip
import zlib
from pathlib import Path

import chardetng_py
import numpy as np
import webencodings

from dynamics.core.errors import InputError

from . import sizes

_E_PRIME = "E-Prime's own format. Merge the sessions in E-Merge, and export them from E-DataAid as tab-separated text"
_R = "R's own format. In R, save the table with write.csv(table, 'table.csv', row.names = FALSE)"
_PICKLE = "a pickle, which could run any code. In Python, save the table with table.to_csv('table.csv')"
FOREIGN = {
    ".mat": "MATLAB's own format. In MATLAB, save the table with writetable(T, 'table.csv')",
    ".sav": "SPSS's own format. In SPSS, choose File > Export > CSV Data",
    ".dta": "Stata's own format. In Stata, run export delimited table.csv",
    ".numbers": "the format of Apple's Numbers. There, choose File > Export To > CSV",
    ".psydat": "PsychoPy's own format. Use the .csv that PsychoPy saved beside it",
    ".parquet": "Parquet. Save it as CSV with pandas.read_parquet(file).to_csv('table.csv')",
    ".zip": "an archive. Unpack it first",
    **dict.fromkeys((".rds", ".rda", ".rdata"), _R),
    **dict.fromkeys((".edat", ".edat2", ".edat3"), _E_PRIME),
    **dict.fromkeys((".pkl", ".pickle"), _PICKLE),
}


def suffix(path: Path) -> str:
    """The ending that names a file's format, under any ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_text(path: Path, encoding: str | None) -> tuple[str, str]:
    """The text of a file, gzipped or not, and its encoding. Unless that is named, it is found as Firefox finds it."""
    if suffix(path) in FOREIGN:
        raise InputError(f"{path} is in {FOREIGN[suffix(path)]}.")
    content = _content(path)
    try:
        name = encoding or chardetng_py.detect(_telling_part(content), allow_utf8=True)
        codec = webencodings.Encoding(name, codecs.lookup(name))
        text, used = (
            (content.decode(name), codec) if encoding else webencodings.decode(content, codec, "strict")
        )
    except LookupError, UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"{path} is not text in {encoding or 'any encoding that can be told from its content'}. Save it as UTF-8 "
            "CSV or xlsx, or name its encoding with encoding= (--encoding), such as cp1251 or utf-32."
        )
    if text.lstrip("\ufeff").startswith("*** Header Start ***"):
        raise InputError(f"{path} is a log in {_E_PRIME}.")
    return text.lstrip("\ufeff").rstrip("\x1a"), used.name.lower()


def _content(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            too_large = path.stat().st_size > sizes.MAX_TABLE_BYTES
            content = b"" if too_large else file.read(sizes.MAX_TABLE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    if too_large or len(content) > sizes.MAX_TABLE_BYTES:
        raise InputError(
            f"{path} holds more than {sizes.MAX_TABLE_BYTES // 10**6} MB of text, the limit for a table."
        )
    return content


def _telling_part(content: bytes) -> bytes:
    """Some whole lines from where the text leaves ASCII. The detector reads only 5 MB a second."""
    first = 0 if content.isascii() else int(np.argmax(np.frombuffer(content, np.uint8) > 127))
    end = content.find(b"\n", first + 2**14)
    return content[max(0, first - 64) : None if end < 0 else end]
