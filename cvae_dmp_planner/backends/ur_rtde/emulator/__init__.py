"""A stand-in for a UR controller and its gripper on 127.0.0.1, which the real ur_rtde can drive.

It speaks the wire format. It runs no URScript, and has no dynamics and no safety logic of its own.
"""
