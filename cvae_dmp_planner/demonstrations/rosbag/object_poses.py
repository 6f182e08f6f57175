"""The objects of a bag: tracked ones, and those that were marked with the tool."""

import numpy as np

from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.demonstrations.read_options import ReadOptions, format_option
from cvae_dmp_planner.demonstrations.read_report import ReadReport
from cvae_dmp_planner.demonstrations.rosbag import layout
from cvae_dmp_planner.demonstrations.rosbag.bag_storage import Bag
from cvae_dmp_planner.demonstrations.rosbag.frame_tree import FrameTree
from cvae_dmp_planner.errors import DemonstrationError

_MAX_MARK_DISTANCE = 0.06  # m


def read_objects(bag: Bag, tree: FrameTree, options: ReadOptions, report: ReadReport) -> dict[str, Waypoint]:
    """Return each object's pose in base_link: where it was last marked, or else first tracked."""
    objects: dict[str, Waypoint] = {}
    marked = set()
    matches = filter(None, map(layout.OBJECT_TOPIC.search, bag.list_topics(*layout.POSE_TYPES)))
    for match in sorted(matches, key=lambda match: match[1] == "marks"):
        name, is_mark = match[2], match[1] == "marks"
        if name in options.ignored_objects:
            report.omitted_objects.add(name)
            continue
        try:
            track, row = tree.read_topic_track(match.string, is_motion=False), -1 if is_mark else 0
        except DemonstrationError as error:
            if not bag.is_from_own_recorder:
                raise DemonstrationError(
                    f"object {name}: {error}. To omit it, name it in {format_option('ignored_objects')}"
                ) from None
            # The recorder stores every published object, whether or not the task needs it.
            report.add_warning(f"ignoring object {name}: {error}")
            continue
        if is_mark:
            # A tracked object at the mark is the same object, and only one of the two can have a segment.
            marked.add(name)
            for other in objects.keys() - marked:
                if np.linalg.norm(track.positions[row] - objects[other].position) < _MAX_MARK_DISTANCE:
                    del objects[other]
        objects[name] = Waypoint(
            track.positions[row], None if track.orientations is None else track.orientations[row]
        )
    return objects
