"""What a node can spend. `SUPPLIES` has every kind."""

from sensimnet.network.supply.battery import Battery
from sensimnet.network.supply.cells import BATTERY_CELLS
from sensimnet.network.supply.store import Store

SUPPLIES: dict[str, type[Battery]] = {"battery": Battery, "harvest": Store}

__all__ = ["BATTERY_CELLS", "SUPPLIES", "Battery"]
