"""From files to cells: a small module for each format, and `reading` to choose among them."""
