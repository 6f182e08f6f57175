"""The latest plan and the obstacles, as markers for RViz."""

from typing import Any

from geometry_msgs.msg import Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from cvae_dmp_planner.collision.scene import Scene
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.frames import BASE_FRAME
from cvae_dmp_planner.nodes.conversions.geometry import write_box, write_point
from cvae_dmp_planner.planning.arm_plan import ArmPlan

MAX_DRAWN_POINTS = 500
PATH_COLOUR = ColorRGBA(r=0.1, g=0.6, b=0.3, a=1.0)
VIA_COLOUR = ColorRGBA(r=1.0, g=0.6, b=0.0, a=1.0)
GOAL_COLOUR = ColorRGBA(r=0.9, g=0.1, b=0.1, a=1.0)
OBJECT_COLOUR = ColorRGBA(r=0.1, g=0.3, b=0.8, a=0.8)
OBSTACLE_COLOUR = ColorRGBA(r=0.8, g=0.75, b=0.65, a=0.7)


def write_markers(plan: ArmPlan | None, scene: Scene) -> MarkerArray:
    """Return markers that replace all earlier ones."""
    markers = [
        Marker(action=Marker.DELETEALL),
        *(_write_box_marker("obstacles", box, OBSTACLE_COLOUR) for box in scene.obstacles.values()),
    ]
    if plan:
        path = plan.tool_poses[:: 1 + len(plan.tool_poses) // MAX_DRAWN_POINTS, :3, 3]
        _, *vias, goal = (waypoint.position for waypoint in plan.path.waypoints)
        markers += [_write_box_marker("objects", role.box, OBJECT_COLOUR) for role in plan.roles.values()]
        markers += [_write_points_marker("path", Marker.LINE_STRIP, path, 0.004, PATH_COLOUR)]
        markers += (
            [_write_points_marker("via_points", Marker.SPHERE_LIST, vias, 0.025, VIA_COLOUR)] if vias else []
        )
        markers += [_write_points_marker("goal", Marker.SPHERE_LIST, [goal], 0.025, GOAL_COLOUR)]
    for index, marker in enumerate(markers):
        marker.id, marker.header = index, Header(frame_id=BASE_FRAME)
    return MarkerArray(markers=markers)


def _write_box_marker(group: str, box: Box, colour: ColorRGBA) -> Marker:
    message = write_box(group, box)
    return Marker(ns=group, type=Marker.CUBE, pose=message.pose, scale=message.size, color=colour)


def _write_points_marker(
    group: str, marker_type: int, points: Any, width: float, colour: ColorRGBA
) -> Marker:
    scale = Vector3(x=width, y=width, z=width)
    return Marker(
        ns=group, type=marker_type, points=[write_point(point) for point in points], scale=scale, color=colour
    )
