"""A short list of genes with a calibrated model, which scores one new sample at a time.

``normalisation`` puts any sample on one scale by its ranks among reference genes. ``selection`` chooses the
genes, and ``discriminant`` weighs them. ``training`` cross-validates both, to choose the number of genes
and to calibrate. ``model`` is the result, and ``prediction`` applies it.
"""
