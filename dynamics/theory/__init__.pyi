from .bias import crossing_time as crossing_time
from .bias import cue_distances as cue_distances
from .bias import phase_diagram as phase_diagram
from .bias import shape_bias as shape_bias
from .bias import shape_bias_curve as shape_bias_curve
from .one_mode import learning_time as learning_time
from .one_mode import mode_curve as mode_curve
