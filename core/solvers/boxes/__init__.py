"""The exact search for the nearest point that a sum of trees accepts. Importing its modules imports Numba."""
