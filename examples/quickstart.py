"""Clusters a million generated rows with k-means and with DBSCAN, and prints a summary."""

from time import perf_counter

import numpy as np

from coterie import DBSCAN, KMeans, datasets


def kmeans_on_blobs() -> None:
    X, _ = datasets.make_blobs(1_000_000, 8, centers=5, random_state=0)
    started = perf_counter()
    model = KMeans(5, random_state=0).fit(X)
    print(f"KMeans, {len(X):,} rows of blobs: {perf_counter() - started:.2f} s")
    for label, size in enumerate(np.bincount(model.labels_)):
        centre = np.array2string(model.cluster_centers_[label], precision=1)
        print(f"  cluster {label}: {size:,} rows around {centre}")


def dbscan_on_spirals() -> None:
    X, _ = datasets.make_spirals(1_000_000, arms=3, noise=0.015, random_state=0)
    started = perf_counter()
    model = DBSCAN(eps=0.015, min_samples=50).fit(X)
    print(f"DBSCAN, {len(X):,} rows of spirals: {perf_counter() - started:.2f} s")
    for label, size in enumerate(np.bincount(model.labels_[model.labels_ >= 0])):
        print(f"  cluster {label}: {size:,} rows")
    print(f"  border rows: {len(model.border_sample_indices_):,}")
    print(f"  noise: {len(model.noise_sample_indices_):,}")


if __name__ == "__main__":
    kmeans_on_blobs()
    dbscan_on_spirals()
