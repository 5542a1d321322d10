"""Methods that fit a model of the data: mixtures, concept trees and competing units."""

from coterie.model._autoclass import AutoClass, Classification
from coterie.model._class_report import ClassAttribute
from coterie.model._cobweb import CLASSIT, COBWEB
from coterie.model._competitive import CompetitiveLearning
from coterie.model._concept_tree import ConceptTree
from coterie.model._gaussian_mixture import GaussianMixture
from coterie.model._som import SOM

__all__ = [
    "CLASSIT",
    "COBWEB",
    "SOM",
    "AutoClass",
    "ClassAttribute",
    "Classification",
    "CompetitiveLearning",
    "ConceptTree",
    "GaussianMixture",
]
