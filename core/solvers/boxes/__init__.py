"""The exact search for the nearest point that a sum of trees accepts. Its modules import Numba.

Numba's cache watches only the file of a function that Python calls. After changing a file that such a
function calls into, delete this folder's `__pycache__`.
"""
