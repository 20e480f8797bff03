"""Sample with CmdStan's defaults, and summarise: fit_cmdstan.py CMDSTAN EXECUTABLE DATA SEED."""

import re
import sys
from pathlib import Path

import cmdstanpy

cmdstan, executable, data, seed = sys.argv[1:]
cmdstanpy.set_cmdstan_path(cmdstan)
fit = cmdstanpy.CmdStanModel(exe_file=executable).sample(data, seed=int(seed), show_progress=False)
summary = fit.summary()
summary = summary[~summary.index.str.startswith(("lp__", "log_lik"))]
summary.rename(columns={"ESS_bulk": "ess_bulk"}).to_csv("parameters.csv")
said = "".join(Path(path).read_text() for path in fit.stdout_files)
seconds = sum(map(float, re.findall(r"([\d.]+) seconds \(Total\)", said)))
Path("seconds").write_text(str(seconds))
Path("divergences").write_text(str(sum(fit.divergences)))
