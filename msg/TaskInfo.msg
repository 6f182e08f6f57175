string name
uint32 dimensions        # the arm can run only tasks with 3
uint32 demonstrations
float64 duration         # s, as demonstrated
uint32 cycle_count       # as demonstrated; 0 if the task is not periodic
bool has_orientation
bool has_gripper
string[] objects         # the names that a request may give poses for
