"""The default clusterer: a test for signal, the alignment of batches, a tree, and a sample of an atlas."""
