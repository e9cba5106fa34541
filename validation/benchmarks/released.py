"""Times the same work with this version and with the released one, in the Python that RELEASED_PYTHON names."""

import inspect
import os
import pickle
import subprocess
import sys

from validation.benchmarks import measuring

PROGRAM = """import pickle, sys, warnings
import numpy as np
import hdglasso as hg
{measuring}
{job}
warnings.simplefilter("ignore")
args, options = pickle.load(sys.stdin.buffer)
work, answer = {name}(*args, **options)
run = measure(work)
pickle.dump((run.seconds, answer(run.result), run.megabytes), sys.stdout.buffer)
"""


def measure_in(python, job, *args, **options):
    """`job` gives the work to time, and a function that takes its result to plain data. It may use only np and hg."""
    program = PROGRAM.format(measuring=inspect.getsource(measuring), job=inspect.getsource(job), name=job.__name__)
    finished = subprocess.run(
        [python, "-P", "-c", program], input=pickle.dumps((args, options)), stdout=subprocess.PIPE, check=True
    )
    return measuring.Run(*pickle.loads(finished.stdout))


def measure_now(job, *args, **options):
    return measure_in(sys.executable, job, *args, **options)


def measure_released(job, *args, **options):
    return measure_in(os.environ["RELEASED_PYTHON"], job, *args, **options)
