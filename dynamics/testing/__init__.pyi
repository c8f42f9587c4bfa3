from .checking import assert_matches_simulation as assert_matches_simulation
from .strategies import networks as networks
from .strategies import tasks as tasks
