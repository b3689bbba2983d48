"""Tables as users save them: readings, positions and measured links.

A file becomes text (`source`), the text gets an outline (`outline`), its rows are parsed into a
table (`table`), the table becomes signals over time (`log`), and those give complete rows (`rows`).
"""

from sensimnet.data.alignment import align
from sensimnet.data.codes import oddities, without_codes
from sensimnet.data.layout import Layout
from sensimnet.data.log import Log, read_log
from sensimnet.data.network_files import Links, Positions, read_links, read_positions
from sensimnet.data.rows import Rows, Targets, complete_rows, load_rows
from sensimnet.data.signals import Signal, counts_rows

__all__ = [
    "Layout",
    "Links",
    "Log",
    "Positions",
    "Rows",
    "Signal",
    "Targets",
    "align",
    "complete_rows",
    "counts_rows",
    "load_rows",
    "oddities",
    "read_links",
    "read_log",
    "read_positions",
    "without_codes",
]
