#!python
"""Becomes the tool that has this script's name, from within the package."""

import importlib.util
import os
import signal
import sys

package = importlib.util.find_spec("poppack")
if package is None or package.origin is None:
    sys.exit("the package poppack is not installed")
# Python ignores these, and the tool would inherit that.
for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored, signal.SIG_DFL)
tool = os.path.join(os.path.dirname(package.origin), "bin", os.path.basename(__file__))
os.execv(tool, sys.argv)
