"""Time and memory measurement, and the command line. Memory needs Linux's /proc."""

import argparse
import ctypes
import re
import statistics
import time
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skcq._runtime import tuning

MAX_REPEATS = 200


class Measurement(NamedTuple):
    seconds: float
    megabytes: float  # The peak increase of the resident set size.
    result: object


def read_status_megabytes(field):
    """Return a memory field of /proc/self/status, such as "VmRSS"."""
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1000


def measure_once(function):
    Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM.
    baseline = read_status_megabytes("VmRSS")
    start = time.perf_counter()
    result = function()
    seconds = time.perf_counter() - start
    return Measurement(seconds, read_status_megabytes("VmHWM") - baseline, result)


def measure_median(function, repeats=3, warm_up=None, min_seconds=0.2):
    """Return the median time and the maximum memory of at least `repeats` warm runs.

    Short runs are repeated until they total `min_seconds`. `warm_up` is called first,
    and defaults to `function`.
    """
    (warm_up or function)()
    ctypes.CDLL(None).malloc_trim(0)  # Reusing the warm-up's pages would go uncounted.
    time.sleep(0.15)  # Idle worker threads stop spinning.
    times = []
    megabytes = 0
    while len(times) < repeats or (
        len(times) < MAX_REPEATS and sum(times) < min_seconds
    ):
        run = measure_once(function)
        times.append(run.seconds)
        megabytes = max(megabytes, run.megabytes)
    return Measurement(statistics.median(times), megabytes, run.result)


def print_measurement(title, run, comment=""):
    print(
        f"{title:52} {run.seconds:8.3f} s {run.megabytes:6.0f} MB  {comment}",
        flush=True,
    )


class SpeedupReport:
    """Prints the time of calls and their speedup over a peer, and then a summary."""

    def __init__(self):
        self.speedups = defaultdict(list)

    def measure_calls(self, case, calls):
        """Measure each (name, skcq's call, the peer's call or None) in `calls`."""
        measure = partial(measure_median, repeats=1, min_seconds=0.05)
        for name, call, peer_call in calls:
            try:
                seconds = measure(call).seconds
            except ValueError as error:  # A criterion of a trivial partition.
                print(f"{case:42} {name:30} {error!s:.40}")
                continue
            line = f"{case:42} {name:30} {1000 * seconds:10.2f} ms"
            if peer_call is not None:
                is_slow = "linkage" in name and seconds > 0.05
                peer = measure(peer_call, warm_up=skip_warm_up if is_slow else None)
                speedup = peer.seconds / seconds
                line += f" {speedup:7.1f}x" + " SLOWER" * (speedup < 1)
                self.speedups[name].append(speedup)
            print(line, flush=True)

    def print_summary(self):
        print(f"\n{'Speedup':30} cases slower     min  median     max")
        for name, values in self.speedups.items():
            quantiles = "".join(f"{q:8.1f}" for q in np.quantile(values, [0, 0.5, 1]))
            n_slower = sum(value < 1 for value in values)
            print(f"{name:30} {len(values):5} {n_slower:6}{quantiles}")


def skip_warm_up():
    """Pass this as `warm_up` for a call that is too slow to run twice."""


def parse_arguments(description, names, *, requires_data=False):
    """Return the data directory or None, and the `names` that --only selects."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data_directory", nargs=None if requires_data else "?")
    parser.add_argument("--only", nargs="+", choices=list(names), default=list(names))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    tuning.COMPILATION_STEPS = 0  # The warm-up compiles every search backend.
    return options.data_directory, options.only


def run_benchmarks(description, benchmarks, *, requires_data=False):
    """Call the selected functions of {name: function} with the data directory."""
    data_directory, names = parse_arguments(
        description, benchmarks, requires_data=requires_data
    )
    for name in names:
        print(f"\n{name}: {benchmarks[name].__doc__}", flush=True)
        benchmarks[name](data_directory)
