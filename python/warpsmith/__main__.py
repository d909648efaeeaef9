"""`python -m warpsmith` is the `warpsmith` program, for an environment whose programs are not on PATH."""

import os
import sys

from ._stand_in import program

os.execv(program(), ["warpsmith", *sys.argv[1:]])
