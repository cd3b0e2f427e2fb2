"""Each fuzzer makes one case from a seeded `Random`, and raises if jobledger gets it wrong.

One that needs Helm is a generator. It yields documents and is sent Helm's readings, so that cases share a process.
"""
