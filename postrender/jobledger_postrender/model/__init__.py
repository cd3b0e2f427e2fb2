"""An object on its way through the pipeline, and a Job among them."""
