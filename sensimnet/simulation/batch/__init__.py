"""The batch engine: many rounds at once, in NumPy, under any MAC that has a batch part."""

from sensimnet.simulation.batch.engine import BatchEngine

__all__ = ["BatchEngine"]
