"""Passing a command line on to Helm, and running as its plugin."""
