# glmnet's lasso path, run by outside.py.
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
m <- as.integer(arguments[2])
n <- as.integer(arguments[3])
place <- function(name) file.path(arguments[1], name)
numbers <- function(name, kind = "double") readBin(place(name), kind, file.size(place(name)))
X <- if (file.exists(place("rows"))) {
  sparseMatrix(numbers("rows", "integer"), p = numbers("starts", "integer"), x = numbers("values"), dims = c(m, n), index1 = FALSE)
} else {
  matrix(numbers("values"), m, n)
}
y <- factor(numbers("y"))
settings <- list(X, y, family = if (nlevels(y) > 2) "multinomial" else "binomial", lambda = numbers("strengths") / m, standardize = FALSE)
folds <- numbers("folds")
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  request <- as.numeric(strsplit(line, " ")[[1]])
  settings$control <- list(thresh = request[1], maxit = 1e8, fdev = 0, devmax = 1)
  times <- numeric()
  for (each in seq_len(request[3])) {
    start <- Sys.time()
    fit <- if (request[2]) do.call(cv.glmnet, c(settings, list(foldid = folds)))$glmnet.fit else do.call(glmnet, settings)
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  theta <- coef(fit)
  writeBin(as.vector(as.matrix(if (is.list(theta)) do.call(rbind, theta) else theta)), place("theta"))
  cat("seconds", min(times), "\n")
  flush(stdout())
}
