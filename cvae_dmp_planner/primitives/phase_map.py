"""Carries phases, grasps and object segments over to another timing of the same motion."""

from dataclasses import dataclass

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.motion import Grasps, ObjectSegment


@dataclass(frozen=True, eq=False)
class PhaseMap:
    """The piecewise linear map from the phases `old` (n,) to `new` (n,), which both rise from 0 to 1."""

    old: Array
    new: Array

    def map_phases(self, phases: Array) -> Array:
        """Return the new `phases`. 0, 1 and infinity stay exactly."""
        return np.where((phases > 0) & (phases < 1), np.interp(phases, self.old, self.new), phases)

    def map_grasps(self, grasps: Grasps) -> Grasps:
        """Return `grasps` at their new phases."""
        return tuple((closed, released) for closed, released in self.map_phases(np.array(grasps)).tolist())

    def map_segments(self, segments: tuple[ObjectSegment, ...]) -> tuple[ObjectSegment, ...]:
        """Return `segments` at their new phases."""
        return tuple(map(self._map_segment, segments))

    def _map_segment(self, segment: ObjectSegment) -> ObjectSegment:
        phases = np.array([segment.approach, segment.contact, segment.contact_end, segment.leave])
        approach, contact, contact_end, leave = self.map_phases(phases).tolist()
        return ObjectSegment(
            segment.name, approach, contact, contact_end, leave, self.map_grasps(segment.grasps)
        )
