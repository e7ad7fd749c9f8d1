"""What the selectors share: candidate genes, the moments of pairs of classes, and the greedy search."""
