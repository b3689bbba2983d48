"""From cells to numbers in time order: one path, whatever the format."""
