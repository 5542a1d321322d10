# Whole numbers below `levels`, from the Lehmer generator, which is exact in any language.
table_of <- function(seed, rows, columns, levels) {
  values <- numeric(rows * columns)
  for (at in seq_along(values)) {
    seed <- (seed * 48271) %% 2147483647
    values[at] <- seed %% levels
  }
  matrix(values, rows, columns, byrow = TRUE)
}
