"""The saved fields of the estimators, by family. `_forms` explains the notation.

Throughout, n counts the fitted rows, d the columns and k the clusters.
"""
