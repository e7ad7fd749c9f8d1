"""Real counts, recovered from the data that scanpy ships."""

import numpy as np
from anndata import AnnData
from scipy import sparse


def pbmc_counts() -> AnnData:
    """Return raw counts of 700 blood cells and 765 genes, from 10x Genomics' 68k PBMCs (Zheng et al. 2017).

    scanpy bundles these cells as :func:`scanpy.datasets.pbmc68k_reduced`, log-normalised; this
    undoes that. Nothing is downloaded.

    Returns
    -------
    Sparse counts. ``obs["cell_type"]`` is the study's label, by correlation with sorted populations.

    See Also
    --------
    simulate : Counts whose informative genes are known.

    References
    ----------
    Zheng GXY et al. (2017). Massively parallel digital transcriptional profiling of single cells.
    Nature Communications 8, 14049.

    Examples
    --------
    >>> sg.datasets.pbmc_counts().shape
    (700, 765)
    """
    import scanpy as sc

    reduced = sc.datasets.pbmc68k_reduced()
    log_normalised = sparse.csr_array(reduced.raw.X).toarray()
    counts_per_10k = np.expm1(log_normalised)
    library_sizes = reduced.obs[["n_counts"]].to_numpy()
    counts = np.rint(counts_per_10k * library_sizes / 1e4).astype(np.int32)
    obs = reduced.obs[["bulk_labels"]].rename(columns={"bulk_labels": "cell_type"})
    return AnnData(sparse.csr_matrix(counts), obs=obs, var=reduced.raw.var[[]])
