"""The rules of English by which calibrations of formats 1 and 2 tell claims from small talk and refusals.

An operator's own calibration of those formats must give the confidences and the certificates that it gave, so these
stay exactly as they are. The package loads only for such a calibration, and nothing is to be added to it.
"""
