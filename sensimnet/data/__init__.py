"""Tables as users save them: readings, positions and measured links.

`formats` turn files into cells, `tables` turn cells into signals over time, and `rows` chooses from
those. `world` replays the rows, or draws them.
"""

from sensimnet.data.layout import Layout
from sensimnet.data.network_files import read_links, read_positions
from sensimnet.data.rows import Rows, Targets, load_rows, read_readings

__all__ = [
    "Layout",
    "Rows",
    "Targets",
    "load_rows",
    "read_links",
    "read_positions",
    "read_readings",
]
