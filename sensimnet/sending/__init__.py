"""The sending rules: when a sensor reads, and what it sends."""

from sensimnet.sending.on_change import OnChange
from sensimnet.sending.periodic import Periodic
from sensimnet.sending.replicas import Replicas
from sensimnet.sending.table import sending_rule

__all__ = ["OnChange", "Periodic", "Replicas", "sending_rule"]
