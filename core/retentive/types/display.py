"""What lets a result show itself in a notebook."""

from importlib import import_module


class Displayed:
    """A mixin that gives a result its notebook view."""

    __slots__ = ()

    def _repr_html_(self) -> str | None:
        """Returns the result's view, or None to leave it to the notebook, which then shows the text form."""
        # By name, since the views know every kind of result and only a notebook needs them.
        html: str | None = import_module("retentive.notebook.views").view(self)
        return html
