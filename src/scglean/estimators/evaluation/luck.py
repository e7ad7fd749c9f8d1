"""Genes that stand at the top of a ranking by luck.

Choosing genes on all samples flatters a score only through those that the choice did not deserve. A gene
whose difference is beyond doubt would be found in any fold, and belongs in any honest list too.
"""

import numpy as np
from scipy import sparse, stats

from scglean._matrix.moments import group_means, varies
from scglean._scale.preparation import Preparation
from scglean.estimators.evaluation.comparison import cross
from scglean.estimators.evaluation.study import Study
from scglean.estimators.selection.confounders import partial_f_test

#: A gene is in doubt above this false discovery rate.
_MAX_FDR = 0.1
#: An overlap with the top of a ranking is no accident below this probability.
_MAX_CHANCE = 1e-5
#: A list came from a stored ranking if this share of its doubtful genes make up this share of the top.
_MIN_SHARE_OF_LIST = 0.25
_MIN_SHARE_OF_TOP = 0.7
#: Without a stored ranking more is asked, since true genes with a weak effect are near the top too: nearly
#: all of the list must be within a few times its length, which allows for another test or one direction.
_MIN_SHARE_NEAR_TOP = 0.9
_NEAR_TOP = 3
#: Or, as when a few genes were added, the list holds most of the very top, which is of so many genes for each
#: of its own. Among true genes, lucky ones would stand there too.
_MIN_SHARE_OF_VERY_TOP = 0.8
_VERY_TOP = 2 / 3
_MIN_VERY_TOP = 8


def p_values(study: Study) -> np.ndarray:
    """Test each gene for a difference between the classes, given the confounders. A patient counts once."""
    design = study.design
    preparation = Preparation.fit(study.values, study.preparation)
    values = preparation(study.values)
    classes = design.classes.codes
    predictors = design.confounders.design
    groups = cross(design.units, classes)
    n_groups = int(groups.max()) + 1
    if n_groups < min(len(classes), 1.5 * (design.units.max() + 1)):
        values = sparse.csr_array(group_means(values, groups, n_groups))
        predictors = group_means(predictors, groups, n_groups)
        classes = classes[np.unique(groups, return_index=True)[1]]
    return np.where(preparation.usable & varies(values), partial_f_test(values, classes, predictors)[1], 1)


def in_doubt(p_values: np.ndarray, n_screened: int) -> np.ndarray:
    """Flag the genes that Benjamini and Hochberg's procedure does not find among ``n_screened``."""
    dropped = np.ones(max(n_screened - len(p_values), 0))
    return stats.false_discovery_control(np.concatenate([p_values, dropped]))[: len(p_values)] > _MAX_FDR


def owes_to_ranking(is_listed: np.ndarray, n_listed: int, n_screened: int) -> bool:
    """Whether a list holds too much of the top of a ranking. Both must be of doubtful genes only.

    ``is_listed`` flags the ranking's genes, best first, that are among the ``n_listed``.
    """
    n_shared = np.cumsum(is_listed[: 2 * n_listed])
    depths = np.arange(1, len(n_shared) + 1)
    is_much = n_shared >= np.maximum(
        _MIN_SHARE_OF_LIST * n_listed, _MIN_SHARE_OF_TOP * np.minimum(depths, n_listed)
    )
    chance = stats.hypergeom.sf(n_shared[is_much] - 1, n_screened, n_listed, depths[is_much])
    return bool((chance < _MAX_CHANCE).any())


def owes_to_labels(genes: np.ndarray, p_values: np.ndarray) -> bool:
    """Whether a list is mostly of doubtful genes which have the smallest p-values among such."""
    # Genes that are not expressed come last whatever the labels, and any sensible list leaves them out.
    is_doubtful = in_doubt(p_values, len(p_values)) & (p_values < 1)
    listed = genes[is_doubtful[genes]]
    if 2 * len(listed) <= len(genes):
        return False
    ranking = np.flatnonzero(is_doubtful)[np.argsort(p_values[is_doubtful], kind="stable")]
    near_top = ranking[: min(_NEAR_TOP * len(listed), (len(listed) + len(ranking)) // 2)]
    very_top = ranking[: max(round(_VERY_TOP * len(listed)), _MIN_VERY_TOP)]
    for top, enough in (
        (near_top, _MIN_SHARE_NEAR_TOP * len(listed)),
        (very_top, _MIN_SHARE_OF_VERY_TOP * len(very_top)),
    ):
        n_shared = np.isin(listed, top).sum()
        chance = stats.hypergeom.sf(n_shared - 1, len(ranking), len(listed), len(top))
        if n_shared >= enough and chance < _MAX_CHANCE:
            return True
    return False
