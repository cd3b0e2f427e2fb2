"""The one version number of the package, plugin, chart, image and collection. A test holds them together."""

__version__ = "0.1.0"
