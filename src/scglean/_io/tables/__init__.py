"""Expression tables, sample sheets and gene lists, as people save them.

``expression.read_table`` goes through the other modules in this order:

1. ``files`` opens text, gzipped text or a workbook, within the sizes of ``limits``.
2. ``layout`` finds the separator and the header.
3. ``values`` tells names from annotations and values, and parses the numbers.
4. ``orientation`` decides whether the genes are the rows or the columns.
5. ``sample_sheet`` matches the sheet's ids to the samples, and ``column_types`` tidies its labels.
"""

from scglean._io.tables.expression import read_table
from scglean._io.tables.gene_lists import read_genes

__all__ = ["read_genes", "read_table"]
