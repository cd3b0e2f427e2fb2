"""Benchmarks, one a module. Each yields the rows of its report from `run(folder, rounds)`."""
