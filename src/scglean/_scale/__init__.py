"""What scale values are on, and how they are brought to the one that a method needs."""
