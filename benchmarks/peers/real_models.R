# The arguments are one of:
#   tables PACKAGE::NAME...      writes each table as NAME.csv
#   rstanarm FORMULA FAMILY      fits table.csv with the defaults, and writes parameters.csv
#   glmmTMB FORMULA FAMILY       the same for a point estimate and its standard errors
arguments <- commandArgs(trailingOnly = TRUE)
task <- arguments[1]

if (task == "tables") {
  for (source in strsplit(arguments[-1], "::")) {
    data(list = source[2], package = source[1])
    write.csv(as.data.frame(get(source[2])), paste0(source[2], ".csv"), row.names = FALSE)
  }
  quit()
}

library(task, character.only = TRUE)
table <- read.csv("table.csv", stringsAsFactors = TRUE)
formula <- as.formula(arguments[2])
family <- switch(arguments[3], gaussian = gaussian(), poisson = poisson(), binomial())
if (task == "rstanarm") {
  fit <- stan_glmer(
    formula, table, family, seed = 1, cores = parallel::detectCores(), refresh = 0
  )
  summary <- posterior::summarise_draws(posterior::as_draws_array(as.array(fit)))
} else {
  summary <- confint(glmmTMB(formula, table, family))
}
write.csv(summary, "parameters.csv")
