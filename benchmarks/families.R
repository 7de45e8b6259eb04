# Rscript families.R ordinal|conditional ROWS COLUMNS FILE. Prints the best time, and then the coefficients.
arguments <- commandArgs(TRUE)
m <- as.integer(arguments[2])
n <- as.integer(arguments[3])
values <- matrix(readBin(arguments[4], "double", m * (n + 2)), m, byrow = TRUE)
X <- values[, 1:n]
y <- values[, n + 1]
groups <- values[, n + 2]
suppressMessages(library(survival))
solve <- switch(arguments[1],
  ordinal = function() rms::lrm.fit(X, y, compstats = FALSE),
  conditional = function() clogit(y ~ X + strata(groups), method = "exact")
)
times <- numeric(3)
for (run in 1:3) times[run] <- system.time(model <- solve())[["elapsed"]]
cat(format(c(min(times), tail(coef(model), n)), digits = 15))
