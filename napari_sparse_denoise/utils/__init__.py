"""Small things that every layer uses. None of them imports numba."""
