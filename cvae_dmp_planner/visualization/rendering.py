"""Renders recorded states of the simulated cell, and saves them as a GIF."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cvae_dmp_planner.backends.pybullet.simulation import Simulation
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.robot.bullet_client import pybullet
from cvae_dmp_planner.settings import Settings
from cvae_dmp_planner.storage.files import PathLike, write_atomically

WIDTH, HEIGHT = 600, 400
FRAME_RATE = 10
PATH_COLOUR, TEXT_COLOUR, BACKGROUND = (20, 150, 80), (30, 30, 30), (150, 175, 200)


@dataclass(frozen=True)
class FrameState:
    """Joint positions in rad, object poses (4, 4), and the tool positions `path` (n, 3) to draw as a line."""

    joints: Array
    opening: float
    objects: Mapping[str, Array]
    caption: str = ""
    path: Array = field(default_factory=lambda: np.zeros((0, 3)))


class Renderer:
    """Renders the cell of `settings` with PyBullet's software renderer."""

    def __init__(self, settings: Settings) -> None:
        self._simulation = Simulation(settings, include_visuals=True)
        self._view = pybullet.computeViewMatrix([1.25, -1.5, 0.95], [0.42, 0.0, 0.3], [0, 0, 1])
        self._projection = pybullet.computeProjectionMatrixFOV(36, WIDTH / HEIGHT, 0.1, 10)
        self._font = ImageFont.load_default(18)
        self._last_frame: tuple[FrameState, Image.Image] | None = None

    def render_frame(self, state: FrameState) -> Image.Image:
        """Return an RGB image of `state`. Consecutive calls with one `state` object share the image."""
        if self._last_frame is None or self._last_frame[0] is not state:
            self._last_frame = state, self._draw_state(state)
        return self._last_frame[1]

    def _draw_state(self, state: FrameState) -> Image.Image:
        self._simulation.set_joint_positions(state.joints, state.opening)
        for name, pose in state.objects.items():
            self._simulation.place_object(name, pose)
        _, _, pixels, depths, _ = self._simulation.bullet.getCameraImage(
            WIDTH,
            HEIGHT,
            self._view,
            self._projection,
            lightDirection=[1.0, -2.0, 4.0],
            renderer=pybullet.ER_TINY_RENDERER,
            flags=pybullet.ER_NO_SEGMENTATION_MASK,
        )
        # Built without NumPy, PyBullet returns a tuple, which bytearray converts much faster than np.array.
        colours = np.frombuffer(bytearray(pixels), np.uint8).reshape(HEIGHT, WIDTH, 4)[..., :3]
        colours[np.reshape(depths, (HEIGHT, WIDTH)) > 0.9999] = BACKGROUND  # the arm is white
        image = Image.fromarray(colours)
        canvas = ImageDraw.Draw(image)
        if len(state.path):
            canvas.line(self._project_points(state.path).ravel().tolist(), fill=PATH_COLOUR, width=2)
        canvas.text((14, HEIGHT - 34), state.caption, fill=TEXT_COLOUR, font=self._font)
        return image

    def _project_points(self, points: Array) -> Array:
        clip_coordinates = (
            np.c_[points, np.ones(len(points))]
            @ np.reshape(self._view, (4, 4))
            @ np.reshape(self._projection, (4, 4))
        )
        return (clip_coordinates[:, :2] / clip_coordinates[:, 3:] * [1, -1] + 1) / 2 * [WIDTH, HEIGHT]


def save_gif(images: Iterable[Image.Image], path: PathLike) -> None:
    """Write `images` as a looping GIF at FRAME_RATE."""
    frames: Sequence[Image.Image] = list(images)
    # With one palette, the file stores only what moves.
    palette = frames[len(frames) // 2].quantize(96, Image.Quantize.MAXCOVERAGE)
    first, *others = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    with write_atomically(path) as temporary:
        first.save(temporary, "GIF", save_all=True, append_images=others, duration=1000 // FRAME_RATE, loop=0)
