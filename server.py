"""The dashboard, for `solara run server.py`. `gameable serve` opens the same page."""

from gameable.dashboard.hosting import keep_to_this_machine
from gameable.dashboard.page import Layout, Page

__all__ = ["Layout", "Page"]

keep_to_this_machine()
