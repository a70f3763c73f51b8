"""Draws average.png, the picture on the page about averaging clouds."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import prwb

rng = np.random.default_rng(0)
populations = np.array([[0, 0], [3, 0.5], [1, 3]])
clouds = [
    (populations[rng.integers(3, size=600)] + 0.35 * rng.normal(size=(600, 2))) * gain + shift
    for gain, shift in [(0.8, [-1.2, 0]), (1, [1.3, -0.9]), (1.2, [0, 1.1])]
]
_, axes = plt.subplots(1, 3, figsize=(9, 3), sharex=True, sharey=True, layout="constrained")
for cloud in clouds:
    axes[0].plot(*cloud.T, ".", markersize=2)
axes[1].plot(*np.vstack(clouds).T, ".", markersize=2, color="0.35")
axes[2].plot(*prwb.barycenter(clouds).sample(1800).T, ".", markersize=2, color="0.35")
for axis, title in zip(axes, ["Three samples", "Their pool", "Their barycenter"]):
    axis.set(title=title, xticks=[], yticks=[])
plt.savefig(Path(__file__).with_suffix(".png"), dpi=90)
