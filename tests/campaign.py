"""The long robustness campaign: python -m tests.campaign [problems] [first seed] [most variables]."""

import sys
import time

from threadpoolctl import threadpool_limits

from tests.properties import CHECKS, instructions


def main(count=20_000, first=0, largest=40):
    failures = 0
    for seed in range(first, first + count):
        check, started = CHECKS[seed % len(CHECKS)], time.perf_counter()
        try:
            with instructions(seed % 3):
                check(seed, largest)
        except Exception as error:
            failures += 1
            print(f"{check.__name__}({seed}, {largest}): {error!r:.200}", flush=True)
        if (seconds := time.perf_counter() - started) > 10:
            print(f"{check.__name__}({seed}, {largest}) took {seconds:.0f} s", flush=True)
    print(f"{count - failures} passed, {failures} failed")
    return failures > 0


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main(*map(int, sys.argv[1:])))
