"""Unslotted CSMA/CA, as in IEEE 802.15.4: back off, check the channel, send."""

from sensimnet.network.macs.csma.mac import Csma

__all__ = ["Csma"]
