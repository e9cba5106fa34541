"""Names the binary format of a file that cannot be read as what its name says."""

import codecs
import io
import re
import zipfile

EXPORT = "export it as CSV, or as another format that hdglasso fit --help lists"
# By how they begin: what each is, and its ending if it can be read under that.
SIGNATURES: dict[bytes, tuple[str, str | None]] = {
    rb"PAR1": ("a Parquet file", ".parquet"),
    rb"\$FL[23]": ("an SPSS file", ".sav"),
    rb"<stata_dta>": ("a Stata file", ".dta"),
    rb"HEADER RECORD\*{7}LIB": ("a SAS transport file", ".xpt"),
    rb"\x93NUMPY": ("a NumPy array", ".npy"),
    rb"RD[XA][23]\n": ("an R workspace", ".rda"),
    rb"X\n\0\0\0[\2\3]": ("an R object", ".rds"),
    rb"\x1f\x8b": ("packed by gzip, as R's rds and rda files are", ".gz, .rds or .rda"),
    rb"BZh\d1AY": ("packed by bzip2", ".bz2"),
    rb"\xfd7zXZ": ("packed by xz", ".xz"),
    rb"\x89HDF": ("an HDF5 file, of which only AnnData's h5ad and BIOM's can be read", None),
    rb"\0{12}\xc2\xea\x81\x60": ("a SAS data set", None),
    rb"\*\*COMPRESSED\*\*": ("a SAS CPORT file", None),
    rb"ARROW1|FEA1": ("a Feather or Arrow file", None),
    rb"\xd0\xcf\x11\xe0": ("an old or a locked Office file, such as xls", None),
    rb"MATLAB \d": ("a MATLAB file", None),
    rb"SQLite format 3": ("an SQLite database", None),
    rb"\x80[\2-\5]": ("a Python pickle", None),
    rb"CDF[\1\2\5]": ("a NetCDF file", None),
    rb"FCS\d\.\d {4}": ("a flow cytometry file", None),
    rb".{344}n[+i]1\0": ("a NIfTI image", None),
    rb".{257}ustar": ("a tar archive", None),
    rb"\x28\xb5\x2f\xfd": ("packed by zstd", None),
    rb"7z\xbc\xaf|Rar!\x1a": ("a 7z or RAR archive", None),
    rb"%PDF-": ("a PDF document", None),
    rb"\x89PNG|\xff\xd8\xff": ("a picture", None),
}
# Zip archives, by a member.
ARCHIVES: dict[str, tuple[str, str | None]] = {
    r"xl/workbook\.xml": ("an Excel workbook", ".xlsx"),
    r"xl/workbook\.bin": ("a binary Excel workbook", None),
    r"[^/]+/data/feature-table\.biom": ("a QIIME 2 feature table", ".qza"),
    r"[^/]+/metadata\.yaml": ("a QIIME 2 artifact, but no feature table", None),
    r"content\.xml": ("an OpenDocument file, such as ods", None),
    r"content\.json": ("a saved fit, which hdglasso.load opens", None),
    r"word/document\.xml": ("a Word document", None),
    r"[^/]+\.npy": ("a NumPy archive", None),
    r"": ("a zip archive", ".zip"),
}
CONTROL_BYTES = re.compile(rb"[\x01-\x08\x0e-\x19]")
PROBED_BYTES = 4096  # from the start of the file
BYTES_PER_CONTROL = 100  # text has at most one control character in so many bytes


def _identify(content: bytes, is_utf8: bool) -> tuple[str, str | None] | None:
    """What kind of binary file this is, and the ending under which it can be read. Text gives None."""
    start = content[:PROBED_BYTES]
    if start.startswith(b"PK\3\4") and zipfile.is_zipfile(io.BytesIO(content)):
        members = ["", *zipfile.ZipFile(io.BytesIO(content)).namelist()]  # "" matches the last entry of ARCHIVES
        return next(kind for name, kind in ARCHIVES.items() if any(re.fullmatch(name, each) for each in members))
    # A header such as "PAR1,PAR2" begins like a signature, so only what looks binary is compared with them.
    begins_in_text = start.startswith((b"HEADER RECORD", b"%PDF", b"**COMP"))
    if b"\0" in start or CONTROL_BYTES.search(start) or begins_in_text:
        for signature, kind in SIGNATURES.items():
            if re.match(signature, start, re.DOTALL):
                return kind
    is_wide_text = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if is_utf8 and not is_wide_text and len(CONTROL_BYTES.findall(start)) > len(start) / BYTES_PER_CONTROL:
        return "no text, nor a binary format that hdglasso knows", None
    return None


def reject_binary(content: bytes, encoding: str) -> None:
    """Raise a ValueError that names the format, if a file that is about to be read as text is binary."""
    is_utf8 = codecs.lookup(encoding).name.startswith("utf-8")
    found = _identify(content, is_utf8)
    if found is not None:
        kind, ending = found
        remedy = f"give its name the ending {ending}" if ending else EXPORT
        raise ValueError(f"it is {kind}; {remedy}")
