"""Bounding-sphere tests that exclude most pairs of hulls before any distance query."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from cvae_dmp_planner.collision.convex_hull import ConvexHull, NarrowPhase
from cvae_dmp_planner.collision.scene import Scene
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.robot.poses import compute_box_corners, invert_pose


@dataclass(frozen=True)
class CandidatePair:
    """Two hulls whose bounding spheres overlap at the indices `samples`.

    `poses` (samples, 4, 4) are those of `moving` in the frame of `fixed`.
    """

    fixed: ConvexHull
    moving: ConvexHull
    samples: np.ndarray
    poses: Array

    def select_samples(self, mask: np.ndarray) -> Self:
        """Return the pair at those of its samples where `mask` is true."""
        return replace(self, samples=self.samples[mask], poses=self.poses[mask])

    def find_close_samples(self, narrow_phase: NarrowPhase, threshold: float) -> Iterator[tuple[int, float]]:
        """Yield (sample, distance in m) wherever the distance is below `threshold`."""
        for index, distance in narrow_phase.find_close_poses(threshold, self.fixed, self.moving, self.poses):
            yield int(self.samples[index]), distance


@dataclass(frozen=True)
class SweptSpheres:
    """Link `frames` (frames, samples, 4, 4), and the `centres` (spheres, 3, samples) of the bounding spheres."""

    frames: Array
    centres: Array

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The minimum and the maximum (spheres, 3) of each centre."""
        return self.centres.min(axis=2), self.centres.max(axis=2)


class BroadPhase:
    """Tests each of `moving_hulls` against the obstacles, and against `hulls` over one joint nearer the base."""

    def __init__(
        self, hulls: Sequence[ConvexHull], moving_hulls: Sequence[ConvexHull], frame_count: int
    ) -> None:
        centres, radii = zip(*(hull.bounding_spheres for hull in hulls), strict=True)
        counts = [len(row) for row in centres]
        self._hulls = list(hulls)
        self._hull_starts = np.cumsum([0, *counts[:-1]])
        self._radii = np.repeat(radii, counts)
        # One product of this matrix with all frames transforms every centre.
        placement = np.zeros((len(self._radii), frame_count, 4))
        frame_indices = np.repeat([hull.frame_index for hull in hulls], counts)
        placement[np.arange(len(self._radii)), frame_indices] = np.vstack(centres)
        self._placement = placement.reshape(len(self._radii), -1)

        self._moving_indices = [
            i for i, hull in enumerate(hulls) if hull in moving_hulls and hull.frame_index > 0
        ]
        self._hull_pairs = [
            (a, b)
            for b in self._moving_indices
            for a in range(len(hulls))
            if hulls[a].frame_index < hulls[b].frame_index - 1
        ]
        spheres = [
            range(start, start + count) for start, count in zip(self._hull_starts, counts, strict=True)
        ]
        self._first_spheres, self._second_spheres = (
            np.array([(i, j) for a, b in self._hull_pairs for i in spheres[a] for j in spheres[b]], dtype=int)
            .reshape(-1, 2)
            .T
        )
        self._pair_starts = np.cumsum([0, *(counts[a] * counts[b] for a, b in self._hull_pairs[:-1])])

    def sweep_spheres(self, frames: Array) -> SweptSpheres:
        """Return the bounding spheres at link `frames` (frames, samples, 4, 4)."""
        columns = frames[:, :, :3].transpose(0, 3, 2, 1).reshape(self._placement.shape[1], -1)
        return SweptSpheres(frames, (self._placement @ columns).reshape(len(self._radii), 3, -1))

    def find_candidates(self, spheres: SweptSpheres, scene: Scene) -> Iterator[CandidatePair]:
        """Yield the pairs that may be within the scene's margin."""
        padded_radii, obstacles = self._radii + scene.collision_margin, scene.obstacles.items()
        yield from self._find_link_pairs(spheres.frames, spheres.centres, padded_radii)
        for _, pair in self._find_box_pairs(spheres, padded_radii, obstacles, scene.obstacle_bounds):
            yield pair

    def find_box_candidates(
        self, spheres: SweptSpheres, boxes: Sequence[Box], margin: float
    ) -> Iterator[tuple[int, CandidatePair]]:
        """Yield each pair that may be within `margin` in m, with the index of its box."""
        named, bounds = (("", box) for box in boxes), np.array([box.bounds for box in boxes])
        return self._find_box_pairs(spheres, self._radii + margin, named, bounds)

    def _find_link_pairs(self, frames: Array, centres: Array, padded_radii: Array) -> Iterator[CandidatePair]:
        offsets = centres[self._first_spheres] - centres[self._second_spheres]
        thresholds = (padded_radii[self._first_spheres] + self._radii[self._second_spheres]) ** 2
        overlaps = np.logical_or.reduceat(
            np.einsum("pan,pan->pn", offsets, offsets) < thresholds[:, None], self._pair_starts
        )
        for pair in np.flatnonzero(overlaps.any(axis=1)):
            fixed, moving = (self._hulls[index] for index in self._hull_pairs[pair])
            samples = np.flatnonzero(overlaps[pair])
            poses = invert_pose(frames[fixed.frame_index, samples]) @ frames[moving.frame_index, samples]
            yield CandidatePair(fixed, moving, samples, poses)

    def _find_box_pairs(
        self, spheres: SweptSpheres, padded_radii: Array, boxes: Iterable[tuple[str, Box]], bounds: Array
    ) -> Iterator[tuple[int, CandidatePair]]:
        frames, centres = spheres.frames, spheres.centres
        low, high = spheres.bounds[0] - padded_radii[:, None], spheres.bounds[1] + padded_radii[:, None]
        in_swept_bounds = ((bounds[:, 0, None] < high) & (bounds[:, 1, None] > low)).all(axis=2).any(axis=1)
        for box_index, (name, box) in compress(enumerate(boxes), in_swept_bounds):
            to_box = invert_pose(box.pose)
            offsets = np.maximum(
                np.abs(to_box[:3, :3] @ centres + to_box[:3, 3:]) - box.size[:, None] / 2, 0.0
            )
            overlaps = np.logical_or.reduceat(
                np.einsum("san,san->sn", offsets, offsets) < padded_radii[:, None] ** 2, self._hull_starts
            )
            fixed = ConvexHull(name, 0, compute_box_corners(box.size))
            for index in self._moving_indices:
                if (samples := np.flatnonzero(overlaps[index])).size:
                    moving = self._hulls[index]
                    yield (
                        box_index,
                        CandidatePair(fixed, moving, samples, to_box @ frames[moving.frame_index, samples]),
                    )
