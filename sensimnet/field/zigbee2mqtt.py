"""A plan as requests to Zigbee2MQTT, which configure each sensor's reporting."""

import json

from sensimnet.core.errors import InputError
from sensimnet.core.plan import Plan, installation_of
from sensimnet.rules.devices import QUANTITIES
from sensimnet.rules.zigbee import Zigbee

BEGINNING = '{"topic": '


def requests(plan: Plan) -> str:
    """Return JSON Lines: a `topic` and a `payload`, for each Zigbee sensor that sends."""
    site = installation_of(plan)
    lines = {}
    for sensor, rule in zip(site.sensors, plan.rules, strict=True):
        if not (rule.replicas and sensor.quantity and sensor.topic and site.period_s):
            continue
        quantity = QUANTITIES[sensor.quantity]
        base, _, name = sensor.topic.partition("/")
        if (name, quantity.cluster) in lines:
            raise InputError(
                f'"{name}" has two sensors of {sensor.quantity}, and only the endpoint 1 of a '
                "device is configured. Give each its own sensors.node."
            )
        # A rule with no threshold reports at one interval, which is both the least and the most.
        change, longest = (
            (rule.change, rule.heartbeat) if isinstance(rule, Zigbee) else (1, rule.every)
        )
        payload = {
            "id": name,
            "endpoint": 1,
            "cluster": quantity.cluster,
            "attribute": "measuredValue",
            "minimum_report_interval": round(rule.every * site.period_s),
            "maximum_report_interval": round((longest or 0) * site.period_s),  # 0 is no heartbeat.
            "reportable_change": round(change * quantity.on_air, 9),
        }
        request = {"topic": f"{base}/bridge/request/device/reporting/configure", "payload": payload}
        lines[name, quantity.cluster] = json.dumps(request) + "\n"
    if not lines:
        raise InputError(
            'No sensor of this plan sends from a Zigbee device. Plan with nodes.device = "zigbee", '
            "so that the plan uses only what such a device can do. It cannot run the rule "
            '"batched", so leave out any budget.delay_s.'
        )
    return "".join(lines.values())
