"""Weft, an OpenCL platform. PyOpenCL finds its driver, which lies beside this file."""

import os
import signal
import sys


def main() -> None:
    """Becomes the weft command."""
    # Python ignores these, and programs would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "weft"), ["weft", *sys.argv[1:]])
