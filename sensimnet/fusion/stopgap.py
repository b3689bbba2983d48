from typing import Any


def _received(network: Any, replicas: Any) -> Any:
    if hasattr(network, "received"):
        return network.received(replicas)
    from importlib import import_module

    responses = (getattr(network, "responses", None) or network._respond)(max(replicas.max(), 1))
    sensors = (getattr(network, "spec", None) or network.blueprint).sensors
    return import_module("sensimnet.network.received").received_curves(sensors, responses, replicas)
