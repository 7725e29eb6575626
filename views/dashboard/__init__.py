"""Solara panels that show a run, in the dashboard or in a user's own SolaraViz page."""

import warnings

# Solara finds fault with a component of Mesa 3.3 as it is imported.
warnings.filterwarnings("ignore", message=r".*ComponentsView: `use_state` found despite early return")
