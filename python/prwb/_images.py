"""Images and volumes as histograms on one grid."""

from typing import Any

import numpy as np

from prwb._clouds import Array, Measure, numbers


class Images(list[Measure]):
    """Measures on the pixels of one grid. Their barycenter stays on it.

    Attributes:
        points: The indices of each pixel, in C order.
        image_shape: One image's shape. `result.mass.reshape(image_shape)` is the average.
    """

    points: Array
    image_shape: tuple[int, ...]


def images(stack: Any) -> Images:
    """Images or volumes of one shape, each as a measure whose masses are its values.

    Args:
        stack: An array of shape (m, height, width) or (m, depth, height, width), or a list of them.
    """
    values = np.asarray(stack) if len({np.shape(image) for image in stack}) == 1 else None
    if values is None or values.ndim < 2:
        raise ValueError("images must be one or more arrays of the same shape")
    masses = numbers(values.reshape(len(values), -1), "images", 2)
    points = np.indices(values.shape[1:], float).reshape(values.ndim - 1, -1).T.copy()
    found = Images(Measure(points, mass) for mass in masses)
    found.points, found.image_shape = points, values.shape[1:]
    return found
