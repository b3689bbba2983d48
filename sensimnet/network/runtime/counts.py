"""What became of the frames."""

from collections import Counter
from dataclasses import dataclass, field

# Why a frame did not arrive.
LINK_LOSS = "link_loss"
UNREACHABLE = "unreachable"
COLLISION = "collision"
CHANNEL_BUSY = "channel_busy"
QUEUE_FULL = "queue_full"
LATE = "late"
DEAD_NODE = "dead_node"


@dataclass(slots=True)
class FrameCounts:
    """Totals for a run. Each is counted where it happens, and none is worked out from the rest."""

    frames: int = 0
    transmissions: int = 0
    delivered: int = 0
    queued: int = 0
    latency_us: int = 0
    lost: Counter[str] = field(default_factory=Counter)
