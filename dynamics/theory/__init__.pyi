from .one_mode import learning_time as learning_time
from .one_mode import mode_curve as mode_curve
