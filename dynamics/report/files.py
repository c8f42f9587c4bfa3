"""The names that each command's tables and figures can have, so that a clash is known before any work."""


def named(figures: str, tables: str) -> tuple[str, ...]:
    return (*(f"{stem}.png" for stem in figures.split()), *(f"{stem}.csv" for stem in tables.split()))


CURVES = named(
    "modes loss task_svd outputs stages typicality coherence differentiation hidden_similarity inductive_projection "
    "illusory_correlations generalisation rich_to_lazy",
    "mode_strength loss feature_loading input_loading distinctions coherence illusory_correlations",
)
HUMANS = named(
    "accuracy accuracy_* svd mode_strength distances fit participant_fits comparison",
    "accuracy accuracy_by_participant anova singular_values response_matrices svd mode_strength distances "
    "distances_by_block fit participant_fits error_surface comparison",
)
DEMO = (*HUMANS, *named("task_svd modes outputs", "network_mode_strength loss"))
POWER = named("power", "power anova_power")
PROBE = named(
    "bias bias_by_layer contact_sheet* bias_by_difference cue_conflict",
    "bias preprocessing triples bias_by_difference cue_conflict cue_conflict_preprocessing decisions few_shot",
)
TRAIN = named(
    "bias bias_densities bias_fluctuation bias_against_accuracy accuracy matching_bias matching_inheritance",
    "windows shape_bias fluctuation emergence correlation accuracy inheritance matching_shape_bias "
    "matching_one_shot_accuracy selection",
)
