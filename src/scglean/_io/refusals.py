"""Files that are not read: what each really is, and the line that converts it."""

import re
import shlex
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from scglean._calls.messages import InputError
from scglean._io.compression import expanded_name
from scglean._io.damage import damaged

_R_OBJECT = "an R object"
_IN_R = "In R, for a Seurat or SingleCellExperiment object: anndataR::write_h5ad"
_SPREADSHEET = ("a spreadsheet of a kind that is not read", "Save it as CSV or .xlsx.")
_ARCHIVE = ("an archive", "Unpack it, and pass the folder: python -m tarfile -e {source} {folder}")
#: For a suffix, what the file is and how to convert it.
_UNREAD = {
    ".loom": (
        "a Loom file",
        "In Python, with loompy installed: anndata.io.read_loom({path!r}).write_h5ad({h5ad!r})",
    ),
    ".rds": (_R_OBJECT, _IN_R + "(readRDS({path!r}), {h5ad!r})"),
    ".rdata": (_R_OBJECT, _IN_R + "(get(load({path!r})), {h5ad!r})"),
    ".rda": (_R_OBJECT, _IN_R + "(get(load({path!r})), {h5ad!r})"),
    ".h5seurat": ("a SeuratDisk file", "In R: SeuratDisk::Convert({path!r}, dest = 'h5ad')"),
    ".h5mu": ("a MuData file", "In Python: mudata.read_h5mu({path!r})['rna'].write_h5ad({h5ad!r})"),
    ".gctx": ("a GCTX file", "In R: cmapR::write_gct(cmapR::parse_gctx({path!r}), {stem!r})"),
    ".parquet": ("a Parquet table", "In Python: pandas.read_parquet({path!r}).to_csv({csv!r})"),
    ".cloupe": ("Loupe Browser's own file", "Pass the filtered_feature_bc_matrix.h5 of the same run."),
    ".xls": _SPREADSHEET,
    ".ods": _SPREADSHEET,
    ".numbers": _SPREADSHEET,
    ".tar": _ARCHIVE,
    ".tgz": _ARCHIVE,
}
#: What each binary format is called, how its files begin, and their suffixes.
_SIGNATURES = [
    ("gzip data", rb"\x1f\x8b", (".gz",)),
    ("bzip2 data", rb"BZh[1-9](?:1AY&SY|\x17rE8P)", (".bz2",)),
    ("xz data", rb"\xfd7zXZ", (".xz",)),
    ("a workbook or a ZIP archive", rb"PK\x03\x04", (".xlsx", ".xlsm", ".zip")),
    ("HDF5 data", rb"(?s:.{512})?\x89HDF", (".h5ad", ".h5")),
    ("an old or password-protected workbook", rb"\xd0\xcf\x11\xe0", (".xls",)),
]
_WEB_PAGE = rb"(?i)\s*<(?:!doctype html|html)"
_HEAD_BYTES = 1024


def check_readable(path: Path) -> None:
    """Refuse a file whose format is not read, or is not the one that its name says."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    inner = expanded_name(path)
    suffix = inner.suffix.lower()
    if not head:
        raise InputError(f"{path.name} is empty.")
    if suffix in _UNREAD:
        kind, conversion = _UNREAD[suffix]
        raise InputError(f"{path.name} is {kind}.", remedy=_filled_in(conversion, path))
    _check_signature(path, head)
    if inner != path and any(suffix in suffixes for _, _, suffixes in _SIGNATURES):
        program = {".gz": "gunzip", ".bz2": "bunzip2", ".xz": "unxz"}[path.suffix.lower()]
        raise InputError(
            f"{path.name} is a compressed {suffix} file.",
            remedy=f"Expand it first: {program} -k {shlex.quote(str(path))}",
        )
    if suffix == ".zip":
        raise _zip_error(path)


def _check_signature(path: Path, head: bytes) -> None:
    """Compare what the first bytes say with what the suffix says."""
    if re.match(_WEB_PAGE, head):
        raise InputError(f"{path.name} is a web page.", remedy="Download the file that the page links to.")
    suffix = path.suffix.lower()
    for kind, signature, suffixes in _SIGNATURES:
        if re.match(signature, head) and suffix not in suffixes:
            raise InputError(
                f"{path.name} is not what its name says: it is {kind}.",
                remedy=f"End its name with {' or '.join(suffixes)}.",
            )
    for kind, signature, suffixes in _SIGNATURES:
        if suffix in suffixes and not re.match(signature, head):
            raise InputError(
                f"{path.name} is not what its name says: it is not {kind}.",
                remedy=f"If it is plain text, take {suffix} off its name. Otherwise download it again.",
            )


def _zip_error(path: Path) -> InputError:
    try:
        with ZipFile(path) as archive:
            members = archive.namelist()
    except BadZipFile as error:
        return damaged(path, error)
    if path.name.endswith("cell_feature_matrix.zarr.zip"):
        return InputError(
            f"{path.name} is Xenium Explorer's own Zarr store.",
            remedy="Pass the run's folder, or its cell_feature_matrix.h5.",
        )
    roots = [Path(member).parent for member in members if Path(member).name in (".zgroup", "zarr.json")]
    unpacking = _filled_in("python -m zipfile -e {source} {folder}", path)
    if not roots:
        return InputError(f"{path.name} is a ZIP archive.", remedy=f"Unpack it first: {unpacking}")
    store = path.with_suffix("") / min(roots, key=lambda root: len(root.parts))
    return InputError(
        f"{path.name} is a zipped Zarr store.", remedy=f"Unpack it, and pass {store}: {unpacking}"
    )


def _filled_in(line: str, path: Path) -> str:
    """Put a file's own paths into a line of Python, R or shell."""
    stem = str(expanded_name(path).with_suffix(""))
    shell = {"source": shlex.quote(str(path)), "folder": shlex.quote(stem)}
    return line.format(path=str(path), stem=stem, h5ad=f"{stem}.h5ad", csv=f"{stem}.csv", **shell)
