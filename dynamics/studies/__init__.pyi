from . import presets as presets
from .curves import curves_study as curves_study
from .demo import demo_study as demo_study
from .horizon import automatic_epochs as automatic_epochs
from .horizon import automatic_learning_rate as automatic_learning_rate
from .horizon import automatic_width as automatic_width
from .humans import humans_study as humans_study
from .parts import part as part
