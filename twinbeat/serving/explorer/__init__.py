"""Pages for looking at the live release. They need no script and load nothing from elsewhere."""

from twinbeat.serving.explorer.pages import router

__all__ = ["router"]
