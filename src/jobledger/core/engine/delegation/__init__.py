"""How delegated Jobs come to the engine, and get its results. In between, a run is a run like any other."""
