"""What the topics draw with. Matplotlib is imported only when a figure is made."""
