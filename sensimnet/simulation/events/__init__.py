"""The event engine: a SimPy process for each node, and one for the fusion centre."""

from sensimnet.simulation.events.engine import EventEngine

__all__ = ["EventEngine"]
