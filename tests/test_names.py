import pkgutil
from types import ModuleType

import pytest

import dynamics as dy


@pytest.mark.parametrize("name", ["", "tasks", "theory", "plot", "vision", "testing", "learners", "studies"])
def test_every_public_name_loads_and_no_file_hides_a_function(name):
    package = getattr(dy, name) if name else dy
    files = {module.name for module in pkgutil.iter_modules(package.__path__)}
    modules = {public for public in package.__all__ if isinstance(getattr(package, public), ModuleType)}
    assert (
        files & set(package.__all__)
        <= modules
        <= {"plot", "presets", "tasks", "theory", "vision", "symbols", "testing", "learners", "studies"}
    )
