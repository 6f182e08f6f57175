"""A private PyBullet connection."""

import os
import weakref
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import ConfigurationError

STDERR = 2


def _import_pybullet() -> ModuleType:
    """The extension prints its build time to standard error when it loads."""
    with Path(os.devnull).open("wb") as null:
        saved_stderr = os.dup(STDERR)
        os.dup2(null.fileno(), STDERR)
        try:
            return import_module("pybullet")
        finally:
            os.dup2(saved_stderr, STDERR)
            os.close(saved_stderr)


pybullet = _import_pybullet()


class BulletClient:
    """PyBullet's functions, bound to one connection. The client in pybullet_utils prints to standard output."""

    def __init__(self, window: bool = False) -> None:
        self._client_id = pybullet.connect(pybullet.GUI if window else pybullet.DIRECT)
        self.close = weakref.finalize(self, _disconnect_client, self._client_id)

    def __getattr__(self, name: str) -> Any:
        function = partial(getattr(pybullet, name), physicsClientId=self._client_id)
        setattr(self, name, function)
        return function


def load_mesh_vertices(path: Path) -> Array:
    """Return the vertices (n, 3) of the convex hull of the mesh file at `path`."""
    bullet = BulletClient()
    try:
        shape = bullet.createCollisionShape(pybullet.GEOM_MESH, fileName=str(path))
        return np.array(bullet.getMeshData(bullet.createMultiBody(0, shape))[1])
    except pybullet.error:
        raise ConfigurationError(f"cannot read the collision mesh {path}") from None
    finally:
        bullet.close()


def _disconnect_client(client_id: int) -> None:
    if pybullet.isConnected(client_id):
        pybullet.disconnect(client_id)
