"""The `mcmcbench` command."""

import os
import signal
import sys

from . import _native


def main() -> None:
    # Python's own handler would put Ctrl-C off until the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    _native.embed(sys.executable, os.environ.get("MCMCBENCH_PYTHON") or sys.executable, _native.__file__)
    sys.exit(_native.main(["mcmcbench", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
