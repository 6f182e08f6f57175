string name
geometry_msgs/PoseStamped pose    # an empty frame_id means the request's frame_id
bool position_only                # ignore the orientation: the object is turned as demonstrated
uint16 symmetry                   # times it looks the same in a full turn about its z; 0: as configured
string object_name                # a known object that fills this role, with its size and latest pose; replaces pose
