"""Plan, execute and handle failure from a task-level script. Start `cvae-dmp sim` first."""

from cvae_dmp_planner.nodes.client import ArmClient, ArmError

with ArmClient() as arm:
    guess = [0.6, -0.2, 0.04]  # the can is not there
    try:
        arm.run("grasp", objects={"can": guess})
    except ArmError as error:
        print(f"{error.code}: {error}")
        if error.code != "GRASP_MISSED":
            raise
        arm.run("grasp", objects={"can": arm.object_pose("can")})
    print("lifted to", arm.object_pose("can").position.round(3))
