"""Cluster 700 real blood cells from their raw counts, and save the plots: python demo.py FOLDER"""

import sys
import time
from pathlib import Path

import matplotlib
import pandas as pd

import scglean as sg

matplotlib.use("agg")
folder = Path(sys.argv[1] if len(sys.argv) > 1 else "demo")
folder.mkdir(parents=True, exist_ok=True)

adata = sg.datasets.pbmc_counts()
print(f"1. Raw counts of {adata.n_obs} blood cells and {adata.n_vars} genes.")

start = time.perf_counter()
sg.tl.fssc(adata, n_genes=30)
result = adata.uns["fssc"]
print(f"\n2. FSSC found {adata.obs['fssc'].nunique()} clusters in {time.perf_counter() - start:.1f} s.")
print("   Beside the study's cell types, which it did not see:\n")
print(pd.crosstab(adata.obs["cell_type"], adata.obs["fssc"]).to_string())

print("\n3. Each cluster's best markers:\n")
for cluster, genes in sg.get.markers(adata, n_genes=5).items():
    print(f"   cluster {cluster}: {', '.join(genes)}")

print(
    f"\n4. Its 30 genes alone reproduce the clusters with an ARI of {result['agreement']:.2f}. The first:\n"
)
print(sg.get.ranking(adata).head(8).round(2).to_string())

sg.pl.tree(adata, return_fig=True).savefig(folder / "tree.png", dpi=150)
sg.pl.path(adata, return_fig=True).savefig(folder / "path.png", dpi=150)
sg.pl.heatmap(adata, return_fig=True).savefig(folder / "heatmap.png", dpi=150)
adata.write_h5ad(folder / "result.h5ad")
print(f"\n5. Saved tree.png, path.png, heatmap.png and result.h5ad in {folder}/")
