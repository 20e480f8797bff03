# Fit call.R's arguments of brm() to table.csv. Programs are kept in the first argument's folder,
# so that a run with "compile" as the second takes the compiling out of the next one.
arguments <- commandArgs(trailingOnly = TRUE)
options(cmdstanr_write_stan_file_dir = arguments[1])
library(brms)
chains <- if (arguments[2] == "compile") 0 else 4
fit <- function(...) {
  brm(...,
    data = read.csv("table.csv"), chains = chains, cores = parallel::detectCores(), seed = 1,
    refresh = 0, backend = "cmdstanr"
  )
}
model <- eval(parse(text = paste0("fit(", readLines("call.R"), ")")))
if (chains) {
  summary <- posterior::summarise_draws(posterior::as_draws_array(model))
  write.csv(summary[!summary$variable %in% c("lp__", "lprior"), ], "parameters.csv")
}
