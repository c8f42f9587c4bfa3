"""People: trial files, accuracy, ANOVA and response matrices."""
