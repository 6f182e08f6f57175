"""Go round an obstacle, and change the goal on the way. Start `cvae-dmp sim` first."""

import time

from cvae_dmp_planner.nodes.client import ArmClient

with ArmClient() as arm:
    arm.add_obstacle("crate", position=[0.55, -0.25, 0.15], size=[0.2, 0.06, 0.3])
    arm.send(arm.plan("reach", goal=[0.55, -0.5, 0.1]))
    time.sleep(0.5)
    arm.execute(arm.plan("reach", goal=[0.75, -0.5, 0.2], retarget=True), replace=True)
    print("arrived at", arm.tool_pose().position.round(3))
    arm.remove_obstacle("crate")
