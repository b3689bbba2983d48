"""The sending rules: when a sensor reads, and what it sends."""
