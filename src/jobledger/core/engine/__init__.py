"""The operator's decisions. `decide` turns what was observed of one stem into what to do next.

The ledger is the memory, and every decision that must happen only once is a compare-and-swap on it. Nothing
rests on being the only operator, on a cache being fresh, or on a response arriving.
"""
