"""Side-by-side timings of hmm-engine and its peers. Run `python -m benchmarks --help`."""
