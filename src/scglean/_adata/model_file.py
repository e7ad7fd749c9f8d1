"""A signature as a file of JSON, which holds no sample's name or values."""

import json
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData, read_h5ad, read_zarr

from scglean._adata.signature import Signature, read_signature
from scglean._calls.messages import InputError

_KIND = "scglean signature"
_VERSION = 1


def as_json(signature: Signature) -> str:
    """Return the file's text, with a line for each list."""
    contents = {"kind": _KIND, "version": _VERSION, **signature.to_arrays()}
    return _formatted(contents, 0) + "\n"


def load_signature(model: AnnData | str | PathLike[str], key: str) -> Signature:
    """Return the signature of some data, of their ``.h5ad`` file or Zarr store, or of a model's file."""
    if isinstance(model, AnnData):
        return read_signature(model, key)
    path = Path(model).expanduser()
    if path.suffix.lower() == ".zarr":
        return read_signature(read_zarr(path), key)
    if path.suffix.lower() != ".h5ad":
        return _read_json(path)
    stored = read_h5ad(path, backed="r")
    with closing(stored.file):
        return read_signature(stored, key)


def _read_json(path: Path) -> Signature:
    """Read a file that :func:`as_json` gave, and check that its parts fit each other."""
    not_a_model = f"{str(path)!r} is not a signature's model file"
    remedy = "Pass the model.json of scglean biomarkers, or a file from sg.write_model."
    try:
        contents = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError:
        raise InputError(f"{not_a_model}.", remedy=remedy) from None
    if not isinstance(contents, dict) or contents.get("kind") != _KIND:
        raise InputError(f"{not_a_model}.", remedy=remedy)
    if contents.get("version") != _VERSION:
        raise InputError(f"{str(path)!r} was written by a newer scglean.", remedy="Upgrade to read it.")
    try:
        signature = Signature.from_arrays(contents)
        signature.check()
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"{not_a_model} any more: parts of it are missing or changed.", remedy=remedy
        ) from None
    return signature


def _formatted(value: Any, depth: int) -> str:
    if not isinstance(value, dict):
        return json.dumps(np.asarray(value).tolist(), ensure_ascii=False)
    indent = "  " * depth
    entries = [
        f"{indent}  {json.dumps(name)}: {_formatted(entry, depth + 1)}" for name, entry in value.items()
    ]
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"
