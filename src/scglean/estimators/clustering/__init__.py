"""scglean's own clusterer, which works on any embedding of the cells.

``clusterer`` runs it: ``geometry`` prepares the points, ``merging`` grows the ``tree``, ``valley`` tests its
splits, ``rare_groups`` looks again within each cluster, and ``mixture`` smooths the clusters' borders.

Before that, ``sampling`` draws the cells of an atlas, ``signal`` tells in which genes the cells differ, and
``batch_links`` decides which batches ``batch_alignment`` corrects. Afterwards, ``leaves`` places every cell
in the tree, ``split_genes`` names each split's genes, and ``checks`` gives reasons to doubt a cluster.
"""
