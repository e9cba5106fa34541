"""Presses Ctrl-C for a child process, as a terminal does."""

import signal
import subprocess
import sys
import time

# On Windows it goes to all the processes of a console, so the child gets one of its own, which the sender joins.
OWN_CONSOLE = {"creationflags": subprocess.CREATE_NO_WINDOW} if sys.platform == "win32" else {}
SENDER = """
import ctypes, sys, time
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
assert kernel.AttachConsole(int(sys.argv[1])) and kernel.SetConsoleCtrlHandler(None, True)
print(time.time(), flush=True)
assert kernel.GenerateConsoleCtrlEvent(0, 0)
"""


def press_ctrl_c(child):
    """Returns the time of it. The child was started with `OWN_CONSOLE`."""
    if sys.platform == "win32":
        return float(subprocess.check_output([sys.executable, "-c", SENDER, str(child.pid)]))
    sent = time.time()
    child.send_signal(signal.SIGINT)
    return sent
