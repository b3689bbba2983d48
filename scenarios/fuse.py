"""Run a plan's fusion centre on live messages: mosquitto_sub ... | python fuse.py plan.json

A line is JSON, after any topic: values by sensor, or a Things Stack or ChirpStack uplink.
Lines with a time are gathered into the plan's rounds, and any other line is a round of its own.
"""

import json
import sys
from datetime import datetime

import sensimnet as sn


def rounds(lines, sensors, period_s):
    """Yield what arrived in each round. A round ends when a later one's first line comes."""
    arrived, start_s = {}, None
    for line in filter(str.strip, lines):
        try:
            message = json.loads(line[line.index("{") :])
            uplink = message.get("uplink_message", {}).get("decoded_payload")
            values = uplink or message.get("object") or message
            values = {name: float(values[name]) for name in sensors if values.get(name) is not None}
            time = message.get("received_at", message.get("time")) if period_s else None
            time_s = datetime.fromisoformat(time).timestamp() if isinstance(time, str) else time
        except (ValueError, TypeError, AttributeError) as error:
            print(f"Skipped {line.strip()[:60]!r}: {error}", file=sys.stderr)
            continue
        if time_s is None:
            yield values
            continue
        if start_s is None:
            start_s = time_s - 0.05 * period_s  # Later frames may come a little early.
        while time_s >= start_s + period_s:
            yield arrived
            arrived, start_s = {}, start_s + period_s
        arrived |= values
    if start_s is not None:
        yield arrived


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        plan = sn.load_plan(sys.argv[1])
        fuser = plan.fuser()
        for number, arrived in enumerate(
            rounds(sys.stdin, plan.sensors, plan.to_dict()["period_s"])
        ):
            print(json.dumps({"round": number, "answer": fuser.update(arrived)}), flush=True)
    except sn.InputError as error:
        sys.exit(f"Error: {error}")
