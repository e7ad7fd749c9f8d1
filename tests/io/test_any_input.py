"""Whatever is done to a file, reading it gives a result or one of our own errors."""

import re
import warnings

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import scglean as sg
from scglean._calls.messages import InputError
from scglean._io.tables import read_genes

TABLE = "gene,a,b,c\nage,50,60,70\nACTB,1,2,3\nLYZ,4,5.5,6\n"
#: For each case: its files, of which the last is changed, and then the input and the sheet.
CASES = [
    ({"t.csv": TABLE}, "t.csv", None),
    ({"t.csv": "sample,age,state,ACTB,IL6,MYC\na,50,x,1.5,Undetermined,2\nb,60,y,2.5,3,4\n"}, "t.csv", None),
    ({"t.csv": "sample,gene,value,state\na,X,1,u\na,Y,2,u\nb,X,3,v\nb,Y,4,v\n"}, "t.csv", None),
    ({"t.gct": "#1.3\n2\t2\t1\t1\nid\td\ta\tb\nk\tna\tu\tv\nX\tx\t1\t2\nY\ty\t3\t4\n"}, "t.gct", None),
    (
        {
            "t.txt": '!Series_title\t"t"\n!Sample_geo_accession\t"G1"\t"G2"\n'
            '!Sample_characteristics_ch1\t"k: u"\t"k: v"\n!series_matrix_table_begin\n'
            '"ID_REF"\t"G1"\t"G2"\n"p"\t1\t2\n!series_matrix_table_end\n'
        },
        "t.txt",
        None,
    ),
    ({"t.csv": "##\nCell_Index,A|b|c,B|x|y|pAbO\n5,1,2\n9,3,4\n"}, "t.csv", None),
    ({"t.csv": TABLE, "s.cls": "3 2 1\n# u v\n0 1 1\n"}, "t.csv", "s.cls"),
    ({"t.csv": TABLE, "s.txt": "#I\tK\n#STRING\tSTRING\nid\tk\na\tu\nb\tv\nc\tv\n"}, "t.csv", "s.txt"),
]
COSMX = {
    "exprMat_file.csv": "fov,cell_ID,A,NegPrb1\n1,0,9,9\n1,1,1,2\n2,1,3,4\n",
    "metadata_file.csv": "fov,cell_ID,cell,CenterX_global_px,CenterY_global_px\n1,1,c1,5,6\n2,1,c2,7,8\n",
}
MERSCOPE = {
    "cell_by_gene.csv": ",A,Blank-1\n11,1,2\n12,3,4\n",
    "cell_metadata.csv": ",center_x,center_y\n11,5,6\n12,7,8\n",
}
MARKET = {
    "matrix.mtx": "%%MatrixMarket matrix coordinate integer general\n2 3 2\n1 1 5\n2 3 6\n",
    "features.tsv": "E1\tA\tGene Expression\nE2\tB\tAntibody Capture\n",
    "barcodes.tsv": "barcode\tk\na\tu\nb\tu\nc\tv\n",
}
for files in (COSMX, MERSCOPE, MARKET):
    CASES += [
        ({name: text for name, text in files.items() if name != last} | {last: files[last]}, "", None)
        for last in files
    ]

PIECES = [
    "",
    ",",
    "\t",
    ";",
    " ",
    "\n",
    '"',
    "#",
    "0",
    "-1",
    "1,234",
    "1e99",
    "9" * 30,
    "NA",
    "\0",
    "é",
    "٣",
    "gene",
    "id",
]
#: A change puts a piece, or another of the file's own tokens, in place of a run of tokens.
CHANGES = st.lists(
    st.tuples(
        st.integers(0, 99), st.sampled_from([0, 1, 1, 2, 9]), st.sampled_from(PIECES) | st.integers(0, 99)
    ),
    max_size=4,
)


def changed(text, changes):
    tokens = re.split(r"([,\t\n ])", text)
    for place, length, piece in changes:
        place %= len(tokens)
        tokens[place : place + length] = [piece if isinstance(piece, str) else tokens[piece % len(tokens)]]
    return "".join(tokens)


def read_changed(folder, case, changes):
    """Return what was read, or None after an error of ours."""
    files, path, sheet = case
    *_, last = files
    for name, text in (files | {last: changed(files[last], changes)}).items():
        (folder / name).write_text(text, encoding="utf-8")
    with warnings.catch_warnings(action="ignore"):
        try:
            assert all(read_genes(folder / last))
        except InputError as error:
            assert last in str(error)
        try:
            return sg.read(folder / path, samples=sheet and folder / sheet)
        except InputError:
            return None


@settings(
    max_examples=200, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
@given(case=st.sampled_from(CASES), changes=CHANGES)
def test_a_changed_file_gives_a_result_or_our_error(tmp_path_factory, case, changes):
    adata = read_changed(tmp_path_factory.mktemp("changed"), case, changes)
    if adata is None:
        assert changes
    else:
        assert min(adata.shape) > 0
        assert all(
            isinstance(name, str) for name in [*adata.obs_names, *adata.var_names, *adata.obs, *adata.var]
        )
