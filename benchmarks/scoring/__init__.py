"""How results are scored, and the baselines that they are compared with. Each job has a module.

Nothing here imports scglean, so a fault in the package's own metrics cannot flatter the package.
The functions take arrays, gene names and AnnData objects whose ``X`` holds sparse raw counts and
whose ``obs["cell_type"]`` holds the true labels, unless they say otherwise.
"""
