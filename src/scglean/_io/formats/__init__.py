"""A file for each format. ``sources`` finds the matrices of a path, and ``read_table`` picks among tables."""
