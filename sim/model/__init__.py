"""What a world declares, and its representation in memory and in images."""
