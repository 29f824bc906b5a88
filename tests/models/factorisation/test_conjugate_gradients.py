import numpy as np
import pytest

from twinbeat.core.rows import Rows
from twinbeat.models.factorisation.conjugate_gradients import Regression, descend
from twinbeat.models.factorisation.packed import Packed

HEIGHT, COLUMNS = 12, 40


def planted(width, implicit):
    rng = np.random.default_rng(width)
    held = rng.random((HEIGHT, COLUMNS)) < np.linspace(0, 1, HEIGHT)[:, None]
    cells = Rows.of_table(np.where(held, np.arange(COLUMNS), -1), rng.uniform(0, 5, held.shape))
    design = rng.standard_normal((COLUMNS, width), np.float32) / width**0.5
    biases = rng.standard_normal(0 if implicit else COLUMNS, np.float32)
    ridges = rng.uniform(1, 3, HEIGHT).astype(np.float32)
    start = rng.standard_normal((HEIGHT, width), np.float32)
    return cells, Regression(design, biases, 0.7, 1e-12), ridges, start


def plain_descent(cells, row, problem, ridge, x, steps):
    columns, values = cells.columns[cells.span(row)], cells.values[cells.span(row)]
    design, implicit = problem.design[columns].astype(float), not len(problem.biases)
    weights, targets = (values, 1 + values) if implicit else (1, values - problem.biases[columns])
    matrix = np.diag([ridge] * (len(x) - 1) + [problem.last_ridge]) + weights * design.T @ design
    if steps is None:
        return np.linalg.solve(matrix, design.T @ targets)
    direction = residual = design.T @ targets - matrix @ x
    for _ in range(min(steps, len(x))):
        stride = residual @ residual / (direction @ matrix @ direction)
        x, left = x + stride * direction, residual - stride * matrix @ direction
        direction, residual = left + left @ left / (residual @ residual) * direction, left
    return x


@pytest.mark.parametrize("implicit", [False, True])
@pytest.mark.parametrize("width", [1, 5, 32, 43])
@pytest.mark.parametrize("steps", [0, 2, None])
def test_equals_plain_numpy_and_ends_at_the_solution(implicit, width, steps):
    cells, problem, ridges, start = planted(width, implicit)
    vectors = start.copy()
    descend(cells, 0, problem, ridges, vectors, 100 if steps is None else steps)
    for row, vector in enumerate(vectors):
        expected = plain_descent(cells, row, problem, ridges[row], start[row], steps)
        np.testing.assert_allclose(vector, expected, atol=1e-4)


@pytest.mark.parametrize("implicit", [False, True])
@pytest.mark.parametrize("width", [5, 43])
def test_a_row_does_not_depend_on_its_batch(implicit, width):
    cells, problem, ridges, alone = planted(width, implicit)
    together = alone.copy()
    descend(cells, 0, problem, ridges, together, 3)
    for row in range(HEIGHT):
        descend(cells, row, problem, ridges[row : row + 1], alone[row : row + 1], 3)
    assert np.array_equal(alone, together)


@pytest.mark.parametrize("implicit", [False, True])
def test_a_packed_design_gives_the_same(implicit):
    cells, problem, ridges, plain = planted(43, implicit)
    packed, found = Packed.zeros(COLUMNS, 43), plain.copy()
    packed.write(slice(None), problem.design)
    descend(cells, 0, problem._replace(design=packed.read(slice(None))), ridges, plain, 3)
    descend(cells, 0, problem._replace(design=packed.codes, scales=packed.scales), ridges, found, 3)
    np.testing.assert_allclose(found, plain, atol=1e-4)
