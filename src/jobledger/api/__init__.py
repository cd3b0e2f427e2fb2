"""What the CLI and other programs do to a cluster. `import jobledger` gives the public part."""
