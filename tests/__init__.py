"""The README's command installs without bytecode, so that only the third of the libraries that tests load is compiled.

That must then be kept, even where Python is told to write none: hundreds of processes load the same modules.
"""

import os
import sys

sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
