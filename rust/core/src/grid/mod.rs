//! Methods that cluster the occupied cells of a grid.
