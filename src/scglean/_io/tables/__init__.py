"""Expression tables, sample sheets and gene lists, as people save them."""

from scglean._io.tables.expression import read_table
from scglean._io.tables.gene_lists import read_genes

__all__ = ["read_genes", "read_table"]
