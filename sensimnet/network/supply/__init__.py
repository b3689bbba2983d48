"""What a node can spend. `SUPPLIES` has every kind."""

from sensimnet.network.supply.battery import Battery

SUPPLIES: dict[str, type[Battery]] = {"battery": Battery}

__all__ = ["SUPPLIES", "Battery"]
