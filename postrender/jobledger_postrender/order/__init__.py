"""`--order`: for deployers that apply one object at a time, and may wait for each."""
