"""Cross-validation in which everything that reads the labels is refitted in each fold."""
