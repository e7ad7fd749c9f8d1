"""Measures of genes, clusters and predictions, on arrays."""
