"""The layers, losses and training loop that the three methods share: tensors in, tensors out."""
