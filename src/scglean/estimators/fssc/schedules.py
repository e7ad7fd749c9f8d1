"""The settings of the two training schedules. docs/fssc.md gives the reason for each difference."""

from dataclasses import dataclass

#: Between these numbers of genes the clusters start to suffer, so a round of the default removes fewer.
_FEW_GENES = 20
_MANY_GENES = 300
#: The paper's λ grows by √10 a stage up to this value, and by 2% a stage from there.
_SLOW_PENALTY = 0.2


@dataclass(frozen=True)
class FastSchedule:
    """The default: one network, which each round takes over from the last, and a bounded number of steps."""

    width: int = 128  #: of the one hidden layer on each side
    batch_size: int = 128
    learning_rate: float = 2e-3  #: a higher one predicts as well in fewer steps, but its clusters are worse
    share_seen: float = 0.5  #: of a cell's molecules, by the encoder; the decoder predicts the rest
    max_molecules_seen: int = 1500  #: in the median cell. Half of a deep cell's molecules are no noise
    n_encoded_genes: int = 1000  #: the most that the network reads. More add noise, and time
    pretraining_steps: int = 1000  #: the most; held-out molecules end it sooner
    gamma: float = 0.1  #: the weight of the clustering loss; 0 trains in two stages
    settling_steps: int = 20  #: with the clustering loss, before any gene is penalised
    round_steps: int = 10
    min_decoded_genes: int = 250  #: the decoder loses genes with the encoder, but keeps this many
    n_top_genes: int = 50  #: the genes that a greedy search ranks, and that the penalty spares until the end
    round_choice: str = "plateau"

    def n_genes_after_round(self, n_genes: int) -> int:
        """Return how many of ``n_genes`` genes a round is to leave."""
        share_left = 0.8 if _FEW_GENES < n_genes <= _MANY_GENES else 0.6
        return int(n_genes * share_left)


@dataclass(frozen=True)
class PaperSchedule:
    """The authors' settings: a new network in every round."""

    widths: tuple[int, ...] = (256, 64, 32)
    batch_size: int = 256
    learning_rate: float = 1e-3  #: of AMSGrad, in pretraining; Adadelta's is 1
    noise: float = 2.5  #: σ of the Gaussian noise on the z-scores
    pretraining_epochs: int = 300
    gamma: float = 1.0  #: the weight of the clustering loss
    stage_epochs: int = 100  #: the most epochs at one value of λ
    tolerance: float = 1e-4  #: a stage ends when a smaller share of the labels changes in an epoch
    share_removed: float = 0.05  #: of a round's genes, before the restart
    first_penalty: float = 1e-3  #: λ
    n_survivors: int = 32  #: ξ
    round_choice: str = "mpari"

    def next_penalty(self, penalty: float) -> float:
        """Return λ of the stage after one at ``penalty``."""
        if penalty < _SLOW_PENALTY:
            return min(penalty * 10**0.5, _SLOW_PENALTY)
        return penalty * 1.02


SCHEDULES: dict[str, FastSchedule | PaperSchedule] = {"fast": FastSchedule(), "paper": PaperSchedule()}
