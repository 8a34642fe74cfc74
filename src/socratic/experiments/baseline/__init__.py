"""The baseline: a strong model of a table, made with no language model."""
