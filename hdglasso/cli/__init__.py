"""The hdglasso command."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

from hdglasso._base.errors import MemoryLimitError, NoSolutionError, option_spelling
from hdglasso.cli._outcome import Exit, Remarks, flag, say
from hdglasso.cli._parser import make_parser


def _show_warning(remarks: Remarks, message: Any, *_: Any, **__: Any) -> None:
    if not str(message).startswith("Glyph "):
        remarks.warn(str(message))
    else:  # one for each character, which the warnings module would not see as repeats
        warnings.warn("matplotlib's font lacks some characters of the labels, so the plots show boxes", stacklevel=1)


def _run(arguments: Any, remarks: Remarks) -> Exit:
    from hdglasso.cli import _check, _demo, _fit, _install_r
    from hdglasso.cli._advice import advising_on_groups
    from hdglasso.r_compat import RUnavailableError

    commands = {"demo": _demo.run, "fit": _fit.run, "check": _check.run, "install-r": _install_r.run}
    try:
        with advising_on_groups(getattr(arguments, "groups", None)):
            return commands[arguments.command](arguments, remarks)
    except BrokenPipeError:  # whoever read our summary has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.SUCCESS
    except (NoSolutionError, MemoryLimitError, MemoryError) as error:
        say(f"error: {str(error) or 'memory ran out'}")
        return Exit.NO_SOLUTION
    except (RUnavailableError, ImportError) as error:
        say(f"error: {error}")
        return Exit.NOT_INSTALLED
    except (ValueError, OSError) as error:
        say(f"error: {error}")
        return Exit.BAD_INPUT


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code."""
    arguments = make_parser().parse_args(argv)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    spelling = option_spelling.set(flag)
    try:
        with warnings.catch_warnings():
            remarks = Remarks()
            warnings.showwarning = partial(_show_warning, remarks)
            return _run(arguments, remarks)
    except KeyboardInterrupt:
        say("interrupted")
        return Exit.INTERRUPTED
    finally:
        option_spelling.reset(spelling)
        signal.signal(signal.SIGTERM, on_terminate)
