"""From the path of a dense file to its cells."""

import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hdglasso._base.errors import MemoryLimitError
from hdglasso._io.files.formats import EXPORT, reject_binary
from hdglasso._io.files.layout import parse_records
from hdglasso._io.files.limits import OPENERS, check_size, drain
from hdglasso._io.files.npy import read_npy
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.parquet import read_parquet
from hdglasso._io.files.r_files import read_r_file
from hdglasso._io.files.records import delimited_records, spreadsheet_records
from hdglasso._io.files.statistical import PROGRAMS, read_statistical
from hdglasso._io.files.table import Table

PACKED_RDS = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz"}
R_WORKSPACES = (".rda", ".rdata")
R_FILES = (".rds", *R_WORKSPACES)
UNSUPPORTED = (".xls", ".ods", ".npz", ".feather", ".por", ".sas7bdat", ".json", ".zst")


def _is_content(member: zipfile.ZipInfo) -> bool:
    """Whether a member of an archive is a file that the user packed, and no folder or addition of macOS."""
    return not member.is_dir() and not member.filename.startswith("__MACOSX/")


def _read_bytes(path: Path) -> tuple[bytes, str]:
    """The unpacked content, and the suffix that tells its format."""
    check_size(path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix in (".zip", ".xlsx"):
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if _is_content(member)]
            check_size(sum(member.file_size for member in members))
            if suffix == ".zip":
                if len(members) != 1:
                    raise ValueError(f"the archive holds {len(members)} files, not one")
                return archive.read(members[0]), Path(members[0].filename).suffix.lower()
    opener = OPENERS.get(suffix, open)
    content = drain(opener(path, "rb"))
    if suffix in R_FILES and content[:2] in PACKED_RDS:  # unpacked here, so that the size limit holds
        opener = OPENERS[PACKED_RDS[content[:2]]]
        content = drain(opener(io.BytesIO(content)))
    if suffix in OPENERS:  # as in data.csv.gz
        suffix = Path(path.stem).suffix.lower()
    return content, suffix


def load_table(path: Path, options: ReadOptions, notes: list[str]) -> Table:
    """Read a dense file in the format that its ending tells. An unknown ending means delimited text."""
    content, suffix = _read_bytes(path)
    if options.object is not None and suffix not in R_WORKSPACES:
        raise ValueError("--object goes with an rda file")
    if suffix == ".parquet":
        return read_parquet(content, options)
    if suffix in PROGRAMS:
        return read_statistical(content, suffix, options, notes)
    if suffix == ".npy":
        return read_npy(content, options)
    if suffix in R_FILES:
        return read_r_file(content, suffix, options, notes)
    if suffix == ".xlsx":
        return parse_records(spreadsheet_records(content, options), None, options, notes)
    reject_binary(content, options.encoding)
    if suffix in UNSUPPORTED:
        raise ValueError(f"{suffix} files are not supported; {EXPORT}")
    records, delimiter = delimited_records(content, options)
    return parse_records(records, delimiter, options, notes)


@contextmanager
def naming_file(path: Path, encoding: str) -> Iterator[None]:
    """Whatever goes wrong with a file becomes one line that names it."""
    try:
        yield
    except MemoryError as error:
        raise MemoryLimitError(f"cannot read {path}: {str(error) or 'memory ran out'}") from None
    except UnicodeError:
        raise ValueError(
            f"cannot read {path}: its text is not {encoding.removesuffix('-sig')}; "
            "save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except OSError as error:
        raise ValueError(f"cannot read {path}: {os.strerror(error.errno) if error.errno else error}") from None
    except (ValueError, EOFError, LookupError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"cannot read {path}: {error}") from None
