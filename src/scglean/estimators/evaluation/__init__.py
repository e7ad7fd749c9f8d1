"""Cross-validation in which everything that reads the labels is fitted again in each fold.

``study`` chooses the rows and assigns them to folds. ``selectors`` says how each competitor gets its
genes from a fold's training rows. ``cross_validation`` trains and tests a classifier on those genes, and
``tables`` turns the held-out predictions into scores with intervals.
"""
