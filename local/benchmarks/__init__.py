"""The benchmarks behind local/bench.sh. Each module has `rows(work)`."""
