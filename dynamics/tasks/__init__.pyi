from .naming import named as named
from .reading import read_task as read_task
from .structures import clusters as clusters
from .structures import cross_cutting as cross_cutting
from .structures import hierarchy as hierarchy
from .structures import ordering as ordering
from .structures import ring as ring
from .task import Task as Task
