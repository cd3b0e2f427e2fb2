"""The steps of the pipeline that rewrite Jobs, and what goes with them."""
