"""Running a module in a process of its own, here or on Ray: a study's runs, a search's workers."""
