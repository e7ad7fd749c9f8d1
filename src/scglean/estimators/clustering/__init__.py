"""scglean's own clusterer, which works on any latent space.

``signal`` tells whether the cells differ at all, and in which genes. ``batch_links`` decides which batches
to correct, and ``batch_alignment`` does it. ``tree`` merges small groups of cells into clusters, whose
borders ``mixture`` smooths. ``sampling`` draws the cells of an atlas that all this is done on.
"""
