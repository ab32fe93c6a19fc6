"""Costs are counted as they really are."""

import torch

from grader.worker.meter import Meter

X = torch.ones(64, 4)


def counts(function):
    with Meter("ex00_none") as meter:
        function()
    cost = meter.cost()
    return cost.largest.value, cost.held.value, cost.work.value


def test_product_in_any_spelling():
    for product in lambda: X @ X.T, lambda: torch.einsum("id,jd->ij", X, X):
        assert counts(product) == (64 * 64, 64 * 64, 64 * 64 * 4)


def test_tiles_that_are_kept_are_held():
    kept = counts(lambda: [tile @ X.T for tile in X.split(8)])
    dropped = counts(lambda: [(tile @ X.T).shape for tile in X.split(8)])
    assert (kept, dropped) == ((512, 4096, 16384), (512, 512, 16384))


def test_views_are_free_but_reading_them_is_not():
    assert counts(lambda: X.expand(100, 64, 4).transpose(0, 1)) == (0, 0, 0)
    assert counts(lambda: X.expand(100, 64, 4).sum()) == (1, 1, 25600)
