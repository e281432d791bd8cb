"""Turn graded rows into a calibration, and compare it with the active one."""
