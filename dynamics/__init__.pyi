from . import plot as plot
from . import tasks as tasks
from . import theory as theory
from .core.errors import CellError as CellError
from .core.errors import DivergenceError as DivergenceError
from .core.errors import InputError as InputError
from .core.storage import load as load
from .core.storage import save as save
from .modes import mode_strength as mode_strength
from .modes import task_svd as task_svd
from .network import Network as Network
from .tasks.reading import read_task as read_task
from .tasks.task import Task as Task

__version__: str
