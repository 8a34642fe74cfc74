"""Running and recording experiments: one after another, or as a tree on workers."""
