"""Maximisation in a box, of many problems at once. An objective takes (problem, draw, parameter) points."""

from itertools import combinations

import numpy as np

from .likelihood import Objective

DAMPINGS = np.array([0, 1e-3, 1e-2, 0.1, 0.5, 2, 10, 100])
STEP = 2e-3  # of finite differences, as a share of a parameter's range


def evolve(
    objective: Objective, starts: np.ndarray, generations: int, generator: np.random.Generator
) -> np.ndarray:
    """Differential evolution in the unit box, from random points and `starts`. Gives its points, the best first."""
    problems, count = len(starts), starts.shape[2]
    size, rows = 16 * int(np.clip(count - 1, 1, 4)), np.arange(problems)[:, None]
    strata = generator.permuted(
        np.broadcast_to(np.arange(4 * size)[:, None], (problems, 4 * size, count)), axis=1
    )
    points = (strata + generator.random(strata.shape)) / (4 * size)
    points[:, : starts.shape[1]] = starts
    values = objective(points)
    for _ in range(generations + 1):
        order = np.argsort(-np.nan_to_num(values, nan=-np.inf), axis=1)[:, :size]
        points, values = points[rows, order], values[rows, order]
        if _ == generations or (values[:, 0] - values[:, -1] < 0.1).all():
            break
        good, one, other = (generator.integers(top, size=(problems, size)) for top in (size // 3, size, size))
        stride = generator.uniform(0.4, 1, (problems, size, 1))
        moved = points + stride * (points[rows, good] - points + points[rows, one] - points[rows, other])
        moved = np.where(generator.random(points.shape) < 0.9, moved, points)
        moved = np.where((moved < 0) | (moved > 1), (points + moved.clip(0, 1)) / 2, moved)
        found = objective(moved)
        points, values = np.where((found > values)[..., None], moved, points), np.fmax(found, values)
    return points


def derivatives(
    objective: Objective, centre: np.ndarray, steps: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and the negative Hessian at (problem, parameter) points, by central differences.

    The objective may give more rows than there are problems: one for each person, say.
    """
    count, unit = centre.shape[1], np.eye(centre.shape[1])
    first, second = np.array([*combinations(range(count), 2)], int).reshape(-1, 2).T
    ways, steps = np.vstack([unit, unit[first] + unit[second]]), np.broadcast_to(steps, centre.shape)
    values = objective(centre[:, None] + steps[:, None] * np.vstack([np.zeros(count), ways, -ways]))
    up, down = np.split(values[:, 1:] - values[:, :1], 2, axis=1)
    bends, curvature = -(up + down), np.zeros((len(values), count, count))
    curvature[:, first, second] = (bends[:, count:] - bends[:, first] - bends[:, second]) / 2
    curvature = curvature + curvature.mT + bends[:, :count, None] * unit
    return (up - down)[:, :count] / (2 * steps), curvature / (steps[:, None] * steps[:, :, None])


def derivatives_inside(objective: Objective, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`derivatives` that stay in the unit box."""
    centre = points.clip(STEP, 1 - STEP)
    gradient, curvature = derivatives(objective, centre, STEP)
    return gradient - (curvature @ (points - centre)[..., None])[..., 0], curvature


def positive(curvature: np.ndarray) -> np.ndarray:
    """Symmetric matrices with the signs of their negative eigenvalues turned."""
    values, vectors = np.linalg.eigh(curvature)
    return vectors * abs(values)[..., None, :] @ vectors.mT


def newton_steps(
    points: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, box: np.ndarray, dampings: np.ndarray
) -> np.ndarray:
    """(problem, damping, parameter): Levenberg and Marquardt's steps, which stop at the box's (2, ...) faces."""
    unit = np.eye(points.shape[1])
    matrix = (curvature + unit)[:, None] * (1 + dampings[:, None, None] * unit)
    low, high = (box - points)[:, :, None] if box.ndim == 3 else (box[:, None] - points)[:, :, None]
    gradient = np.broadcast_to(gradient[:, None], (len(points), *matrix.shape[1:3]))
    held, step = ((low >= 0) & (gradient <= 0)) | ((high <= 0) & (gradient >= 0)), np.zeros(gradient.shape)
    for _ in range(3):
        free = np.linalg.solve(
            np.where(held[..., None], unit, matrix), np.where(held, step, gradient)[..., None]
        )[..., 0]
        step = np.clip(free, low, high)
        if not (beyond := abs(step - free) > 1e-12).any():
            break
        held = held | beyond
    return points[:, None] + step


def climb(objective: Objective, points: np.ndarray, rounds: int = 40) -> tuple[np.ndarray, np.ndarray]:
    """Newton's method in the unit box from (problem, parameter) points. Gives the points reached, and their values."""
    values, rows = objective(points[:, None])[:, 0], np.arange(len(points))
    box = np.array([0.0, 1.0])[:, None].repeat(points.shape[1], axis=1)
    for _ in range(rounds if points.shape[1] else 0):
        gradient, curvature = derivatives_inside(objective, points)
        tried = newton_steps(points, gradient, positive(curvature), box, DAMPINGS)
        tried = np.hstack([tried, (2 * tried - points[:, None]).clip(0, 1)])
        found = np.nan_to_num(objective(tried), nan=-np.inf)
        gains = found.max(axis=1) - values
        points = np.where(gains[:, None] > 0, tried[rows, found.argmax(axis=1)], points)
        values = values + np.maximum(gains, 0)
        if gains.max() < 1e-3 * np.sqrt(len(points)):
            break
    return points, values
