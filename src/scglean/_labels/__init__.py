"""What labels are: the classes to tell apart, and the batches to allow for."""
