"""Prints Cedalion's time for each series, then its estimates of the first regressor."""

import sys
import time

import numpy as np
import pandas as pd
from cedalion.math.ar_irls import ar_irls_GLM

work = np.load(sys.argv[1])
series, design = work["series"], pd.DataFrame(work["design"].T)
start = time.perf_counter()
estimates = [ar_irls_GLM(pd.Series(each), design, pmax=31).params.iloc[0] for each in series]
print((time.perf_counter() - start) / len(series), *estimates)
