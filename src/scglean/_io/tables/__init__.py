"""Expression tables, sample sheets and gene lists, as people save them.

``plain.read_plain`` goes through the other modules in this order:

1. ``files`` opens text, compressed text or one of the ``workbooks``.
2. ``layout`` finds the separator and the header.
3. ``column_roles`` tells names from annotations and values, with the words of ``covariates``.
4. ``values`` parses the numbers.
5. ``orientation`` decides whether the genes are the rows or the columns.

Then ``sample_sheet`` matches a sheet's ids to the samples, and ``column_types`` tidies its labels.
"""

from scglean._io.tables.gene_lists import read_genes

__all__ = ["read_genes"]
