"""The losses as the papers write them: float64, explicit centring matrices, and loops."""

import itertools

import torch


def pairwise(x, function):
    x = x.double().flatten(1)
    return torch.stack([torch.stack([function(a, b) for b in x]) for a in x])


def distances(x):
    matrix = pairwise(x, lambda a, b: ((a - b) ** 2).sum())
    return matrix, torch.stack([matrix[pair] for pair in itertools.combinations(range(len(x)), 2)])


def kernel_matrix(x, kernel):
    if kernel == "linear":
        return pairwise(x, torch.dot)
    matrix, pairs = distances(x)
    ordered = pairs.sort().values
    median = (ordered[(len(pairs) - 1) // 2] + ordered[len(pairs) // 2]) / 2
    return torch.exp(-matrix / (2 * median))


def hsic(a, b, debiased):
    n = len(a)
    if not debiased:
        centring = torch.eye(n, dtype=torch.float64) - 1 / n
        return torch.trace(a @ centring @ b @ centring) / (n - 1) ** 2
    a, b = a - a.diag().diag(), b - b.diag().diag()  # Song et al., 2012
    total = torch.trace(a @ b) + a.sum() * b.sum() / (n - 1) / (n - 2) - 2 * (a @ b).sum() / (n - 2)
    return total / (n * (n - 3))


def cka(x, y, debiased=False, kernel="linear"):
    a, b = kernel_matrix(x, kernel), kernel_matrix(y, kernel)
    return hsic(a, b, debiased) / (hsic(a, a, debiased) * hsic(b, b, debiased)).sqrt()


def mmd(x, y):
    matrix, pairs = distances(torch.cat([x, y]))
    kernel = sum(torch.exp(-matrix / (pairs.mean() * 2**power)) for power in range(-2, 3))
    signs = torch.tensor([1 / len(x)] * len(x) + [-1 / len(y)] * len(y), dtype=torch.float64)
    return signs @ kernel @ signs


def tet(logits, labels, weight=0.001):
    z = logits.double()
    entropy = sum(row.exp().sum().log() - row[label] for row, label in zip(z, labels, strict=True))
    return (1 - weight) * entropy / len(z) + weight * ((z - 0.5) ** 2).mean()
