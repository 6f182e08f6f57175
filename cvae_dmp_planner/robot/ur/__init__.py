"""Universal Robots arms: closed-form kinematics and factory calibration."""
