"""Methods that fit a model of the data: mixtures, concept trees and competing units."""
