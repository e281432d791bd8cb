"""The verdict of a calibration of format 1 or 2, which goes by rules of English.

Such a calibration must give the confidences and the certificates that it gave, so these rules stay exactly as they are.
The package loads only for one, and nothing is to be added to it.
"""
