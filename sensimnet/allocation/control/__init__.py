"""Controllers: policies that choose the replicas anew as the network runs."""

from sensimnet.allocation.control.battery_aware import BATTERY_AWARE
from sensimnet.allocation.control.controller import Controller, RunningController

__all__ = ["BATTERY_AWARE", "Controller", "RunningController"]
