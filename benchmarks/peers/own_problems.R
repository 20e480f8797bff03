# Writes NAME.stan and NAME.json for each real problem. The argument is the folder programs/.
# The programs are typed as users type them, or written by brms, and no predictor is centred.
programs <- commandArgs(trailingOnly = TRUE)

write_problem <- function(name, lines, inputs) {
  writeLines(lines, paste0(name, ".stan"))
  cmdstanr::write_stan_json(inputs, paste0(name, ".json"))
}
typed <- function(name, program, ...) {
  write_problem(name, readLines(file.path(programs, paste0(program, ".stan"))), list(...))
}
linear <- function(name, program, formula, table) {
  x <- model.matrix(formula, table)[, -1, drop = FALSE]
  typed(name, program, N = nrow(x), K = ncol(x), x = x, y = table[[all.vars(formula)[1]]])
}
grouped <- function(name, program, y, x, group) {
  group <- as.integer(factor(group))
  typed(name, program, N = length(y), J = max(group), group = group, x = x, y = y)
}
series <- function(name, program, y) typed(name, program, N = length(y), y = as.vector(y))
by_brms <- function(name, ...) write_problem(name, brms::stancode(...), c(brms::standata(...)))

kidiq <- read.csv("kidiq.csv")
linear("kidiq", "regression", kid_score ~ mom_hs * mom_iq, kidiq)
linear("nhtemp", "regression", y ~ year, data.frame(y = c(nhtemp), year = c(time(nhtemp))))
linear("Boston", "regression", medv ~ ., read.csv("Boston.csv"))
linear("wells", "logistic", switch ~ dist + arsenic + educ, read.csv("wells.csv"))

# Rubin (1981), as in Bayesian Data Analysis, table 5.2.
y <- c(28, 8, -3, 7, -1, 1, 18, 12)
error <- c(15, 10, 16, 11, 9, 11, 10, 18)
typed("schools", "group_means", J = 8, y = y, error = error)
typed("schools_centred", "centred_means", J = 8, y = y, error = error)
with(read.csv("radon.csv"), grouped("radon", "centred_intercepts", log_radon, floor, county))
with(read.csv("epil.csv"), grouped("epil", "group_counts", y, lbase, subject))
sleepstudy <- read.csv("sleepstudy.csv")
with(sleepstudy, grouped("sleepstudy", "group_slopes", Reaction, Days, Subject))

series("SP500", "garch", tail(read.csv("SP500.csv")[[1]], 500))
series("faithful", "mixture", faithful$eruptions)
series("discoveries", "random_walk", discoveries)
with(Loblolly, typed("Loblolly", "growth", N = length(age), age = age, y = height))
with(subset(read.csv("VerbAgg.csv"), id <= 100), typed(
  "VerbAgg", "item_response", N = length(id), I = 24, J = 100,
  item = as.integer(factor(item)), person = id, y = as.integer(r2 == "Y")
))

ticks <- read.csv("grouseticks.csv")
by_brms("brms_ticks", TICKS ~ factor(YEAR) + HEIGHT + (1 | BROOD), ticks, poisson())
by_brms("brms_Oxboys", height ~ age + (age | Subject), read.csv("Oxboys.csv"))
