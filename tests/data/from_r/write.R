# Writes the files in this folder, whose values are made up: Rscript write.R
plots <- data.frame(
  care = factor(c("wild", "mown", NA, "grazed", "wild"), c("wild", "unused", "mown", "grazed")),
  dose = factor(c(10, 2.5, 10, 0, 2.5), c(10, 2.5, 0)),
  damage = ordered(c("some", "none", "heavy", "none", "some"), c("none", "some", "heavy")),
  count = c(1L, NA, 3L, 4L, 5L),
  mass = c(0.1, 1 / 3, NA, 1e-20, NaN),
  wet = c(TRUE, FALSE, NA, TRUE, TRUE),
  region = c("NA", "Z\u00fcrich", NA, iconv("Gen\u00e8ve", "UTF-8", "latin1"), "007"),
  day = as.Date(c("2021-07-13", NA, "1950-01-02", "2020-02-29", "2021-01-01")),
  seen = as.POSIXct("2021-07-13 23:30:00", tz = "America/Denver") + 3600 * 0:4,
  row.names = c("a", "b", "c", "d", "e")
)
attr(plots$mass, "label") <- "Dry mass (g)"
plots$scaled <- scale(1:5)
plots$pair <- cbind(low = 1:5, high = 6:10)
plots$nested <- as.list(1:5)
plots$answer <- structure(c(2, 1, 9, 2, 1), labels = c(yes = 1, no = 2, refused = 9), na_values = 9,
                          class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"))
saveRDS(plots, "plots.rds")
saveRDS(plots, "plots_old.rds", version = 2, compress = "bzip2")
sites <- data.frame(site = c("A", "B"), area = c(1.5, 2))
fit <- lm(area ~ 1, sites)
helper <- function(x) x + 1
save(plots, sites, fit, helper, file = "workspace.RData", compress = "xz")
saveRDS(fit, "fit.rds")
