# Writes pam.csv: what `pam` of R's cluster package finds on generated tables.
# Run `Rscript pam.R` in this folder. tests/test_medoids.py generates the same tables.
library(cluster)
source("tables.R")

# Few levels give tied distances and repeated rows.
cases <- rbind(
  expand.grid(metric = "euclidean", rows = c(45, 300), columns = c(2, 9), levels = 100000, k = c(1, 4, 11)),
  expand.grid(metric = "manhattan", rows = c(20, 70, 200), columns = c(2, 4), levels = c(5, 30), k = c(1, 3, 9)),
  expand.grid(metric = "sqeuclidean", rows = 130, columns = 3, levels = c(6, 1000), k = c(2, 7))
)
cases$seed <- seq_len(nrow(cases))
for (at in cases$seed) {
  case <- cases[at, ]
  x <- table_of(case$seed, case$rows, case$columns, case$levels)
  distances <- if (case$metric == "sqeuclidean") round(dist(x)^2) else dist(x, as.character(case$metric))
  fit <- pam(distances, case$k)
  cases$cost[at] <- fit$objective[["swap"]] * case$rows
  cases$medoids[at] <- paste(sort(fit$id.med) - 1, collapse = " ")
}
write.csv(cases, "pam.csv", row.names = FALSE, quote = FALSE)
