"""Fill the empty cells of a matrix, and stay right when some of the observed cells are wrong."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rankfill._version import __version__ as __version__

if TYPE_CHECKING:
    from rankfill import cluster as cluster
    from rankfill import sklearn as sklearn
    from rankfill import theory as theory
    from rankfill.api import Completion as Completion
    from rankfill.api import complete as complete
    from rankfill.api import diagnose as diagnose
    from rankfill.api import evaluate as evaluate
    from rankfill.api import load as load
    from rankfill.assess.pooling import pool as pool
    from rankfill.data.observations import Observations as Observations
    from rankfill.errors import InputError as InputError
    from rankfill.io.files import read as read
    from rankfill.methods.registry import BLADMC as BLADMC
    from rankfill.methods.registry import DLADMC as DLADMC
    from rankfill.methods.registry import LADMC as LADMC
    from rankfill.methods.registry import RobustBayes as RobustBayes
    from rankfill.methods.registry import SoftImpute as SoftImpute
    from rankfill.methods.registry import Spectral as Spectral

# Each name is imported on first use, because NumPy and Numba take most of a second to load.
_HOMES = {
    "BLADMC": "methods.registry",
    "Completion": "api",
    "DLADMC": "methods.registry",
    "InputError": "errors",
    "LADMC": "methods.registry",
    "Observations": "data.observations",
    "RobustBayes": "methods.registry",
    "SoftImpute": "methods.registry",
    "Spectral": "methods.registry",
    "complete": "api",
    "diagnose": "api",
    "evaluate": "api",
    "load": "api",
    "pool": "assess.pooling",
    "read": "io.files",
}
_MODULES = ("cluster", "sklearn", "theory")

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"rankfill.{name}")
    if name in _HOMES:
        return getattr(import_module(f"rankfill.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'rankfill' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_MODULES, "__version__"]
