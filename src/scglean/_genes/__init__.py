"""What a gene's name is: which gene it means, which family it is of, and whether it is a gene at all."""
