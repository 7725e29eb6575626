"""Files that are not read, told by their first bytes, so that a refusal can say what they are."""

import re

from gameable.core.errors import InputError

_SAVE = "Save the table as CSV, xlsx or Parquet."
_EXPORT = "Export the table from the program that holds it, as CSV, xlsx or Parquet."
_UNPACK = "Unpack it first."
_KINDS = {
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*|(?s:RIFF....WEBP|BM....\x00{4}|....ftyp(hei|avif))": (
        "an image",
        _EXPORT,
    ),
    rb"\s*%PDF-": ("a PDF document", _EXPORT),
    rb"\{\\rtf": ("a rich-text document", _EXPORT),
    rb"\x80[\x02-\x05]": ("a pickle, which could run code", _SAVE),
    rb"ARROW1|FEA1": ("a Feather file", _SAVE),
    rb"SQLite format 3\x00": ("an SQLite database", _EXPORT),
    rb"\x00\x01\x00\x00Standard (Jet|ACE)": ("an Access database", _EXPORT),
    rb"\$FL[23]@": ("an SPSS file", _SAVE),
    rb"RD[XA][23]\n|X\n\x00\x00\x00[\x02\x03]": ("an R data file", _SAVE),
    rb"\x93NUMPY": ("a NumPy array", _SAVE),
    rb"\x89HDF": ("an HDF5 file", _SAVE),
    rb"MATLAB \d\.\d MAT-file": ("a MATLAB file", _SAVE),
    rb"HEADER RECORD\*{7}LIBV8|\*\*COMPRESSED\*\*": ("a SAS transport file of another version than 5", _SAVE),
    rb"(?s:.{257})ustar[ \x00]": ("a tar archive", _UNPACK),
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd": ("a 7z, RAR or Zstandard archive", _UNPACK),
    rb"version https://git-lfs": ("a Git LFS pointer and not the file itself", "Run `git lfs pull`."),
}


def refuse_unread(content: bytes, name: str) -> None:
    for mark, (kind, advice) in _KINDS.items():
        if re.match(mark, content):
            raise InputError(f"{name} is {kind}. {advice}")
