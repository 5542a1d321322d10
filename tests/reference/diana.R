# Writes diana.csv: what `diana` and `agnes` of R's cluster package find on generated tables.
# Run `Rscript diana.R` in this folder. tests/test_diana.py generates the same tables.
library(cluster)
source("tables.R")

cases <- expand.grid(metric = c("euclidean", "manhattan"), rows = c(7, 40, 150), columns = c(1, 2, 9))
cases$seed <- seq_len(nrow(cases))
for (at in cases$seed) {
  case <- cases[at, ]
  x <- table_of(case$seed, case$rows, case$columns, 1e9)
  fit <- diana(x, metric = as.character(case$metric))
  cases$divisive[at] <- fit$dc
  cases$agglomerative[at] <- agnes(x, metric = as.character(case$metric))$ac
  # Weighted by place, so that the sum depends on which leaves each merge holds.
  heights <- cophenetic(as.hclust(fit))
  cases$checksum[at] <- sum(heights * sqrt(seq_along(heights)))
}
write.csv(cases, "diana.csv", row.names = FALSE, quote = FALSE)
