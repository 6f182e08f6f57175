"""The latest pose of every configured or tracked object."""

import threading
from collections.abc import Mapping

import numpy as np

from cvae_dmp_planner.collision.scene import Scene
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array

POSE_TOLERANCE = 2e-4  # m, and per entry of the rotation matrix 10 times that; a smaller change is ignored
_TOLERANCES = POSE_TOLERANCE * np.array([10, 10, 10, 1])


class ObjectStore:
    """`scene` has only objects, and is replaced at each change. One of unknown size is a cube of `default_size` m."""

    def __init__(self, configured: Scene, default_size: float) -> None:
        self.scene = Scene(objects=configured.objects)
        self._default_size, self._lock = np.full(3, default_size), threading.Lock()

    def apply_to(self, scene: Scene) -> Scene:
        """Return `scene` with these objects."""
        own = self.scene
        return scene.replace_objects(own.objects, own.tracked, own.unsized)

    def update_poses(self, poses: Mapping[str, Array], is_measured: bool) -> None:
        """Set `poses` (4, 4) in base_link. An estimate never replaces a measurement, and adds no object."""
        with self._lock:
            scene, changed = self.scene, {}
            for name, pose in poses.items():
                box = scene.objects.get(name)
                if not is_measured and (box is None or name in scene.tracked):
                    continue
                is_new = box is None or (is_measured and name not in scene.tracked)
                if box is None or is_new or (np.abs(pose - box.pose) > _TOLERANCES).any():
                    changed[name] = Box.from_pose(box.size if box else self._default_size, pose)
            if changed:
                self.scene = scene.replace_objects(
                    {**scene.objects, **changed},
                    scene.tracked.union(changed if is_measured else ()),
                    scene.unsized.union(changed.keys() - scene.objects.keys()),
                )
