"""The one version number of the package, the plugin and the image."""

__version__ = "0.1.0"
