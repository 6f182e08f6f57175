"""Continuous collision checking of the arm, its gripper and its payloads.

Samples keep the collision margin, and no point moves more than twice the margin from one sample to the next, so
no contact can occur between samples.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from cvae_dmp_planner.collision.broad_phase import BroadPhase
from cvae_dmp_planner.collision.convex_hull import ConvexHull, NarrowPhase
from cvae_dmp_planner.collision.object_checker import ObjectChecker
from cvae_dmp_planner.collision.object_timeline import ObjectTimeline
from cvae_dmp_planner.collision.payload import Payload
from cvae_dmp_planner.collision.result import SUPPORT_PENETRATION, Collision, CollisionResult
from cvae_dmp_planner.collision.scene import Scene
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import InvalidTrajectoryError
from cvae_dmp_planner.robot.model import Robot
from cvae_dmp_planner.robot.trajectory import JointTrajectory

MAX_SAMPLES = 50_000
# During a retreat from inside the margin, the distance may fall this far in m below its maximum so far.
RETREAT_TOLERANCE = 1e-4


class CollisionChecker:
    """Checks trajectories of one robot in any scene. It caches PyBullet shapes, so it is not thread-safe."""

    def __init__(self, robot: Robot) -> None:
        self._kinematics, self._tool_frame_index = robot.kinematics, robot.joint_count
        self._hulls = [ConvexHull(*shape) for shape in robot.link_shapes]
        self._broad_phase = BroadPhase(self._hulls, self._hulls, self._tool_frame_index + 1)
        self._narrow_phase = NarrowPhase()
        self._object_checker = ObjectChecker(
            self._broad_phase, self._tool_frame_index, robot.gripper, self._narrow_phase
        )

    def check_trajectory(
        self,
        trajectory: JointTrajectory,
        scene: Scene,
        payloads: Sequence[Payload] = (),
        retreat_tolerance: float | None = RETREAT_TOLERANCE,
        timeline: ObjectTimeline | None = None,
    ) -> CollisionResult:
        """Check for self-collision, against the scene's obstacles, and against the objects of `timeline`.

        An arm that starts inside the margin may leave it, unless `retreat_tolerance` (m) is None.
        """
        payload_hulls = [
            ConvexHull(f"the carried {p.name}", self._tool_frame_index, p.box.corners) for p in payloads
        ]
        times = self._choose_sample_times(trajectory, scene.collision_margin, payload_hulls)
        bounds = [time for payload in payloads for time in (payload.start_time, payload.end_time)]
        if timeline and timeline.resting:
            bounds += [
                *timeline.gripper_times.tolist(),
                *(contact.start_time for contact in timeline.contacts),
            ]
        if bounds:
            times = np.union1d(times, np.clip(bounds, times[0], times[-1]))
        frames = self._kinematics.compute_frames(trajectory.sample_positions(times))
        collisions, retreat_end_time, spheres = [], None, self._broad_phase.sweep_spheres(frames)
        for pair in self._broad_phase.find_candidates(spheres, scene):
            max_distance, next_sample = -np.inf, 0
            for sample, distance in pair.find_close_samples(self._narrow_phase, scene.collision_margin):
                if (
                    retreat_tolerance is None
                    or sample != next_sample
                    or distance < max_distance - retreat_tolerance
                ):
                    collisions.append(
                        Collision(pair.moving.name, pair.fixed.name, float(times[sample]), distance)
                    )
                    break
                max_distance, next_sample = max(max_distance, distance), sample + 1
                retreat_end_time = max(
                    retreat_end_time or 0.0, float(times[min(next_sample, len(times) - 1)])
                )
        for payload, hull in zip(payloads, payload_hulls, strict=True):
            is_attached = (times >= payload.start_time) & (times <= payload.end_time)
            if is_attached.any():
                may_start = retreat_tolerance is not None or not is_attached[0]
                may_end = timeline is None or timeline.may_end_in_contact
                ends = [0] * may_start + [int(is_attached.sum()) - 1] * may_end
                collisions += self._check_payload(
                    hull, times[is_attached], frames[:, is_attached], scene, ends, retreat_tolerance or 0.0
                )
        if timeline and timeline.resting:
            attached = list(zip(payloads, payload_hulls, strict=True))
            collisions += self._object_checker.find_collisions(
                times, spheres, timeline, attached, retreat_tolerance is not None
            )
        # Reversed, so that the outermost of several links that collide at one sample is reported.
        return CollisionResult(
            min(collisions[::-1], key=lambda found: found.time, default=None), retreat_end_time
        )

    def _check_payload(
        self,
        hull: ConvexHull,
        times: Array,
        frames: Array,
        scene: Scene,
        end_samples: list[int],
        tolerance: float,
    ) -> Iterator[Collision]:
        """A payload that rests on something at one of `end_samples` may touch that throughout."""
        margin, broad_phase = scene.collision_margin, BroadPhase([*self._hulls, hull], [hull], len(frames))
        for pair in broad_phase.find_candidates(broad_phase.sweep_spheres(frames), scene):
            ends = pair.select_samples(np.isin(pair.samples, end_samples))
            supported = dict(ends.find_close_samples(self._narrow_phase, margin))
            threshold = min(supported.get(0, 0.0) - tolerance, -SUPPORT_PENETRATION) if supported else margin
            for sample, distance in pair.find_close_samples(self._narrow_phase, threshold):
                yield Collision(hull.name, pair.fixed.name, float(times[sample]), distance)
                break

    def _choose_sample_times(
        self, trajectory: JointTrajectory, margin: float, payload_hulls: Sequence[ConvexHull]
    ) -> Array:
        hulls = (*self._hulls, *payload_hulls)
        tool_points = np.vstack(
            [hull.vertices for hull in hulls if hull.frame_index == self._tool_frame_index]
        )
        max_speeds = trajectory.extremes.speed @ self._kinematics.compute_lever_arms(tool_points)
        distances = np.append(0.0, np.cumsum(max_speeds * np.diff(trajectory.times)))
        count = int(np.ceil(distances[-1] / (2 * margin))) + 1
        if count > MAX_SAMPLES:
            raise InvalidTrajectoryError(
                f"the arm may sweep {distances[-1]:.0f} m, and at most {2 * margin * MAX_SAMPLES:.0f} m "
                "can be checked for collisions at once; split the motion"
            )
        times = np.interp(np.linspace(0.0, distances[-1], max(count, 2)), distances, trajectory.times)
        times[[0, -1]] = trajectory.times[[0, -1]]
        return times
