"""``sg.write_model``."""

from os import PathLike
from pathlib import Path

from anndata import AnnData

from scglean._calls.entry_point import entry_point
from scglean._calls.messages import InputError
from scglean._io.scratch import scratch_folder


@entry_point
def write_model(adata: AnnData, path: str | PathLike[str], *, key: str = "signature") -> None:
    """Write a signature's model as a small JSON file, from which :func:`scglean.tl.predict` scores samples.

    The file names the genes, classes, sites and covariates, and holds means over the training samples. It has
    no sample's name or values.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.signature`.
    path
        The file to write, which must end in ``.json``. A file that is already there is replaced once the new
        one is complete.
    key
        The ``key_added`` of the signature.

    Examples
    --------
    >>> sg.write_model(adata, "model.json")
    >>> sg.tl.predict(new_samples, "model.json")
    """
    from scglean._adata.model_file import as_json
    from scglean._adata.signature import read_signature

    path = Path(path).expanduser()
    if path.suffix.lower() != ".json":  # so that a slip cannot overwrite the data
        raise InputError(f"The model's path must end in .json, but is {str(path)!r}.")
    text = as_json(read_signature(adata, key))
    with scratch_folder(path.parent) as folder:
        draft = folder / path.name
        draft.write_text(text, encoding="utf-8", newline="\n")
        draft.replace(path)
