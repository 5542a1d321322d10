"""Methods that fit a model of the data: mixtures, concept trees and competing units."""

from coterie.model._som import SOM

__all__ = ["SOM"]
