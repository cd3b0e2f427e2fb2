migration:
  target: 1
