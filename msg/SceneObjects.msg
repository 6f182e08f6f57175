# The known objects at their latest poses.
Box[] objects       # in base_link
string[] tracked    # those whose pose is measured, so that a request does not replace it
string[] unsized    # those without a configured size, whose box is a guess
