"""What the name of a topic, joint or column says about its contents."""

import re

FLANGE = "tool0"
TOOL_NAME = re.compile(r"(^|[/_])(tool|tcp|ee|eef|end_?effector|cartesian)([/_]|$)", re.IGNORECASE)
COMMAND_NAME = re.compile(r"goal|target|command|cmd|desired", re.IGNORECASE)
GRIPPER_NAME = re.compile(r"grip|finger|knuckle|jaw", re.IGNORECASE)
OTHER_SIGNAL_NAME = re.compile(r"current|effort|force|torque|veloc|speed|temp|volt", re.IGNORECASE)
