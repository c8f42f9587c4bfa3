from .models.inception import SmallInception as SmallInception
from .models.loading import layer_names as layer_names
from .models.loading import load as load
from .models.matching import MatchingNet as MatchingNet
from .probing.conflict import cue_conflict as cue_conflict
from .probing.conflict import cue_conflict_trials as cue_conflict_trials
from .probing.few_shot import few_shot_accuracy as few_shot_accuracy
from .probing.probe import bias_curves as bias_curves
from .probing.probe import shape_bias as shape_bias
from .probing.recorder import ModeRecorder as ModeRecorder
from .stimuli.hierarchy import HierarchyImages as HierarchyImages
from .stimuli.hierarchy import hierarchy_images as hierarchy_images
from .stimuli.novel import novel_triples as novel_triples
from .stimuli.object_shapes import random_shapes as random_shapes
from .stimuli.object_surfaces import distinct_colours as distinct_colours
from .stimuli.objects import draw_objects as draw_objects
from .stimuli.triple_files import read_triples as read_triples
from .stimuli.triples import Triples as Triples
from .training.recipe import Recipe as Recipe
from .training.recipe import read_recipe as read_recipe
from .training.results import read_population as read_population
from .training.seeds import train as train

def require_extra() -> None: ...
