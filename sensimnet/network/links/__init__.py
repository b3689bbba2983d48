"""What a hop does to a frame. `LINKS` has every name that `link.kind` may take."""

from sensimnet.network.links.base import LinkKind
from sensimnet.network.links.bits import BitsLink
from sensimnet.network.links.gaussian import GaussianLink
from sensimnet.network.links.packet import PacketLink

LINKS: dict[str, type[LinkKind]] = {
    "gaussian": GaussianLink,
    "packet": PacketLink,
    "bits": BitsLink,
}

__all__ = ["LINKS", "LinkKind"]
