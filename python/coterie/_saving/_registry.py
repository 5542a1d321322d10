"""Every class that a file can name. `_parts` and `_estimators` have their fields.

The names are part of the format: a class keeps its name when it is moved or renamed. A change of
fields or parameters needs a migration; see docs/saving.md.
"""

from coterie._saving._automatic import AUTOMATIC_PARTS
from coterie._saving._estimators._automatic import AUTOMATIC
from coterie._saving._estimators._density import DENSITY
from coterie._saving._estimators._grid import GRID
from coterie._saving._estimators._hierarchy import HIERARCHY
from coterie._saving._estimators._model import MODEL
from coterie._saving._estimators._partitioning import PARTITIONING
from coterie._saving._estimators._pattern import PATTERN
from coterie._saving._estimators._preprocessing import PREPROCESSING
from coterie._saving._parts import PARTS

REGISTRY = (
    PARTS
    | AUTOMATIC_PARTS
    | PARTITIONING
    | HIERARCHY
    | DENSITY
    | GRID
    | MODEL
    | PATTERN
    | AUTOMATIC
    | PREPROCESSING
)
