"""Text from pods and servers, made fit to store and to show."""
