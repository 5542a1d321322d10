"""Methods that find dense regions of any shape, and call the rest noise."""

from coterie.density._dbscan import DBSCAN

__all__ = ["DBSCAN"]
