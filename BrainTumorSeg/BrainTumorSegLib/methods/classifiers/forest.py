"""A random forest as plain arrays: fitted by scikit-learn, walked by numpy."""

from typing import Any, NamedTuple

import numpy as np

from ...core.threads import for_each, thread_count

_WALKS = 65_536  # of a sample down a tree, at once; more would leave the processor's cache
_STEPS_BETWEEN_CHECKS = 4


class Forest(NamedTuple):
    """
    All trees' nodes in one list. A node's right child follows its left; a leaf leads to itself.

    Attributes
    ----------
    roots
        Each tree's first node.
    feature, threshold, left
        A sample goes to node `left` if its `feature` is at most `threshold`, else to `left + 1`.
    values
        (nodes, outputs): a leaf's class shares, or a regression's value.
    """

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    values: np.ndarray

    @classmethod
    def from_sklearn(cls, estimator: Any) -> "Forest":
        """From a fitted forest of classification trees, or of regression trees with one output."""
        trees = [_breadth_first(member.tree_) for member in estimator.estimators_]
        roots = np.cumsum([0, *(len(tree[0]) for tree in trees[:-1])])
        feature, threshold, left, values = map(np.concatenate, zip(*trees, strict=True))
        left += np.repeat(roots, [len(tree[0]) for tree in trees])
        return cls(roots, feature.astype(np.int16), threshold, left.astype(np.int32), values.astype(np.float32))

    def predict(self, samples: np.ndarray) -> np.ndarray:
        """The trees' mean, (count, outputs), for float32 samples of shape (count, features)."""
        result = np.empty((len(samples), self.values.shape[1]), np.float32)
        feature, left = self.feature.astype(np.intp), self.left.astype(np.intp)
        size = max(_WALKS // len(self.roots), 1)

        def fill(start: int) -> None:
            chunk = np.ascontiguousarray(samples[start : start + size], np.float32)
            leaves = self._leaves(chunk, feature, left)
            result[start : start + size] = self.values.take(leaves, axis=0).mean(axis=0)

        for_each(fill, range(0, len(samples), size))
        return result

    def _leaves(self, samples: np.ndarray, feature: np.ndarray, left: np.ndarray) -> np.ndarray:
        """(trees, count). Walks that have reached a leaf are dropped every few steps."""
        count, width = samples.shape
        leaves = nodes = np.repeat(self.roots, count)
        rows = np.tile(np.arange(count) * width, len(self.roots))
        walks = np.arange(len(nodes))
        for _ in range(len(left)):  # a bound that only a damaged forest could reach
            for _ in range(_STEPS_BETWEEN_CHECKS):
                places = feature.take(nodes)
                places += rows
                right = samples.take(places) > self.threshold.take(nodes)
                nodes = left.take(nodes)
                nodes += right
            leaves[walks] = nodes
            going = np.flatnonzero(self.threshold.take(nodes) < np.inf)
            if not len(going):
                break
            nodes, rows, walks = nodes.take(going), rows.take(going), walks.take(going)
        return leaves.reshape(-1, count)


def fit_forest(samples: np.ndarray, classes: np.ndarray, *, seed: int, **settings: Any) -> Any:
    """A fitted `RandomForestClassifier`. Its trees do not depend on the number of threads."""
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(random_state=seed, n_jobs=thread_count(), **settings).fit(samples, classes)


def _breadth_first(tree: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    children = np.stack([tree.children_left, tree.children_right], axis=1)
    levels = [np.array([0])]
    while len(below := children[levels[-1]][children[levels[-1], 0] >= 0].ravel()):
        levels.append(below)
    order = np.concatenate(levels)
    is_leaf = children[order, 0] < 0
    left = np.where(is_leaf, np.arange(len(order)), np.argsort(order)[children[order, 0]])
    # scikit-learn compares float32 features with float64 thresholds; rounding those down keeps every comparison.
    exact = tree.threshold[order]
    threshold = exact.astype(np.float32)
    threshold = np.where(threshold > exact, np.nextafter(threshold, np.float32(-np.inf)), threshold)
    threshold[is_leaf] = np.inf
    return np.where(is_leaf, 0, tree.feature[order]), threshold, left, tree.value[order, 0] * is_leaf[:, None]
