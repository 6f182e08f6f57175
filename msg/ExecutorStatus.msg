string DISABLED="disabled"
string IDLE="idle"
string EXECUTING="executing"
string SERVOING="servoing"
string FAULT="fault"
string FREEDRIVE="freedrive"

string state
string message      # the cause of a fault
uint8 error_code    # its code, a constant of ExecuteTrajectory
bool simulated      # false: commands move a real arm

# What every command is checked against. The planner plans for these.
float64[6] min_positions
float64[6] max_positions
float64[6] max_velocities
float64[6] max_accelerations
float64 max_tool_speed    # m/s of the fingertip point; infinite if there is no limit
float64 collision_margin
float64[] geometry    # fingertip poses at fixed joint positions. A planner whose own differ refuses to plan
Box[] obstacles    # in base_link
Box[] carried      # in the fingertip frame: what the gripper holds, as declared or else as guessed
