"""Read files, as people save them, into tables."""
