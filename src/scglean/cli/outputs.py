"""Outputs appear whole or not at all, and replace nothing unasked."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from scglean._calls.messages import (
    InputError,
)
from scglean._io.scratch import move_all, scratch_folder

#: The report comes last, so that the others are there when it is.
OUTPUTS = (
    "result.h5ad",
    "genes.csv",
    "genes.xlsx",
    "markers.csv",
    "markers.xlsx",
    "gates.csv",
    "gates.xlsx",
    "tree.csv",
    "tree.xlsx",
    "order.csv",
    "order.xlsx",
    "model.json",
    "scores.csv",
    "scores.xlsx",
    "labels.csv",
    "cell_groups.csv",
    "report.html",
)


@contextmanager
def staged(out: Path, inputs: Sequence[Path], *, force: bool) -> Iterator[Path]:
    """A hidden folder to write into, whose files go to ``out`` if all went well."""
    _check(out, inputs, force)
    out = out.resolve()
    # On the same file system a move is atomic. Making the folder now shows that writing will work.
    home = next(folder for folder in (out, *out.parents) if folder.exists())
    if not home.is_dir():
        raise InputError(f"{home} is a file. Pass a folder as --out.")
    with ExitStack() as stack:
        try:
            scratch = stack.enter_context(scratch_folder(home))
        except OSError as error:
            raise InputError(f"Cannot write to {home}: {error.strerror}. Pass another --out.") from None
        (draft := scratch / "draft").mkdir()  # with the user's permissions, unlike its parent
        try:
            yield draft
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise InputError(
                f"Cannot write to {out}: {error.strerror}. Free some space, or pass another --out."
            ) from None
        _check(out, inputs, force)  # another run may have finished meanwhile
        if not out.exists():
            out.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(out)
        else:
            _exchange(draft, out, scratch)


def _exchange(draft: Path, out: Path, aside: Path) -> None:
    """All of an earlier run goes, so that its genes cannot pass for this run's; or, on a failure, none."""
    moves = [(out / name, aside / name) for name in OUTPUTS if (out / name).exists()]
    moves += [(draft / name, out / name) for name in OUTPUTS if (draft / name).exists()]
    move_all(moves)


def _check(out: Path, inputs: Sequence[Path], force: bool) -> None:
    for path in (out / name for name in OUTPUTS if (out / name).exists()):
        if any(path.resolve() == other.resolve() for other in inputs):
            raise InputError(f"{path} is an input, and would be replaced. Pass another --out.")
        if path.is_dir():
            raise InputError(f"{path} is a folder. Pass another --out.")
        if not force:
            raise InputError(f"{path} exists. Pass another --out, or --force to replace it.")
