"""What import-linter cannot see of the package's shape."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import sensimnet

PACKAGE = Path(sensimnet.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    ): ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
}


def imported(module):
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom):
            for name in (f"{node.module}.{each.name}" for each in node.names):
                yield name if name in MODULES else node.module


def test_no_module_is_in_a_circle_with_the_folder_that_holds_it():
    graph = {name: set(imported(module)) & MODULES.keys() for name, module in MODULES.items()}
    order = list(TopologicalSorter(graph).static_order())  # It raises, and names any circle.
    assert order.index("sensimnet.core.plan") < order.index("sensimnet.api")


def test_no_pattern_repeats_a_group_possessively():
    """Python matches `(...)*+` wrongly before 3.11.5, and Debian 12 has 3.11.2. Use `(?>...)`."""
    sources = PACKAGE.rglob("*.py")
    assert [path.name for path in sources if re.search(r"\)[*+?]\+", path.read_text("utf-8"))] == []
