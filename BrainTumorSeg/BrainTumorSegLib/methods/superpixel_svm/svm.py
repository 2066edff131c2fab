"""A support vector machine with a Gaussian kernel as plain arrays: fitted by scikit-learn, evaluated by numpy."""

from typing import NamedTuple

import numpy as np

FOLDS = 5

_KERNEL_CELLS = 1 << 18  # at once; more would leave the processor's cache
_TRIALS = 12
_RANDOM_TRIALS = 5
_TUNING_SAMPLES = 1500


class Svm(NamedTuple):
    """
    Attributes
    ----------
    centre, scale
        Samples are standardised with these. `scale` includes the kernel's width.
    vectors, weights, bias
        The decision is `bias + weights @ exp(-|sample - vectors|²)`, and positive for the true class.
    """

    centre: np.ndarray
    scale: np.ndarray
    vectors: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    def decision(self, samples: np.ndarray) -> np.ndarray:
        """For samples of shape (count, features)."""
        standard = ((samples - self.centre) / self.scale).astype(np.float32)
        own, theirs = (np.einsum("ij,ij->i", points, points) for points in (standard, self.vectors))
        result = np.empty(len(samples), np.float32)
        size = max(_KERNEL_CELLS // len(self.vectors), 1)
        for start in range(0, len(samples), size):
            chunk = slice(start, start + size)
            exponents = 2 * standard[chunk] @ self.vectors.T
            exponents -= theirs
            exponents -= own[chunk, None]
            result[chunk] = np.exp(exponents, out=exponents) @ self.weights
        return result + self.bias


class Tuning(NamedTuple):
    """scikit-learn's `C` and `gamma`, and the `slope` that makes its decisions log odds."""

    penalty: float
    gamma: float
    slope: float = 1.0


def fit_svm(samples: np.ndarray, classes: np.ndarray, emphasis: np.ndarray, tuning: Tuning) -> Svm:
    """`classes` are booleans. Each feature is standardised, and then multiplied by its `emphasis`."""
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    scaler = StandardScaler()
    standard = scaler.fit_transform(samples.astype(np.float64))
    stretch = emphasis * np.sqrt(tuning.gamma)
    machine = SVC(C=tuning.penalty, gamma=1.0).fit(standard * stretch, classes)
    weights, bias = tuning.slope * machine.dual_coef_[0], tuning.slope * machine.intercept_
    parts = (scaler.mean_, scaler.scale_ / stretch, machine.support_vectors_, weights, bias)
    return Svm(*(values.astype(np.float32) for values in parts))


def tune_svm(
    samples: np.ndarray, classes: np.ndarray, emphasis: np.ndarray, groups: np.ndarray, *, seed: int
) -> Tuning:
    """
    Bayesian optimisation of the cross-validated log loss, on a share of the samples.

    A group's samples stay in one fold, unless there are fewer groups than folds. Each class needs `FOLDS` samples.
    """
    import optuna
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss

    chosen = _share_of_each_class(classes, seed)
    samples, classes = samples[chosen], classes[chosen]
    folds = _folds(classes, groups[chosen])
    spread = float(emphasis @ emphasis)

    def loss(trial: optuna.Trial) -> float:
        penalty = trial.suggest_float("penalty", 0.3, 10, log=True)
        gamma = trial.suggest_float("gamma", 0.1 / spread, 3 / spread, log=True)
        decisions = np.empty((len(samples), 1))
        for fold in range(FOLDS):
            held = folds == fold
            svm = fit_svm(samples[~held], classes[~held], emphasis, Tuning(penalty, gamma))
            decisions[held, 0] = svm.decision(samples[held])
        sigmoid = LogisticRegression(fit_intercept=False).fit(decisions, classes)
        trial.set_user_attr("slope", float(sigmoid.coef_[0, 0]))
        return float(log_loss(classes, sigmoid.predict_proba(decisions)))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed))
    study.optimize(loss, n_trials=_TRIALS)
    return Tuning(**study.best_params, **study.best_trial.user_attrs)


def _share_of_each_class(classes: np.ndarray, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    members = [rng.permutation(np.flatnonzero(classes == value)) for value in (False, True)]
    return np.concatenate([each[: max(len(each) * _TUNING_SAMPLES // len(classes), FOLDS)] for each in members])


def _folds(classes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each sample's fold, such that every fold leaves both classes to learn from."""
    by_group = np.unique(groups, return_inverse=True)[1] % FOLDS
    if all(len(np.unique(by_group[classes == value])) == FOLDS for value in (False, True)):
        return by_group
    return np.arange(len(classes)) % FOLDS  # the samples come sorted by class
