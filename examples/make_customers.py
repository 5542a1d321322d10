"""Writes customers.csv, a generated table of three kinds of customer, into the current folder."""

import csv
import datetime as dt
import random
from typing import NamedTuple

ROWS = 600
PLANS = ["basic", "plus", "premium"]
CHANNELS = ["app", "web", "shop"]


class Segment(NamedTuple):
    age: float
    spend: float
    visits: float
    days_as_customer: float
    plans: list[int]
    channels: list[int]
    newsletter: float


SEGMENTS = [
    Segment(25, 30, 14, 300, plans=[90, 10, 0], channels=[90, 10, 0], newsletter=0.1),
    Segment(42, 160, 7, 1200, plans=[0, 10, 90], channels=[7, 90, 3], newsletter=0.9),
    Segment(66, 75, 2, 2300, plans=[8, 90, 2], channels=[0, 8, 92], newsletter=0.1),
]


def customer(number: int, rng: random.Random) -> dict[str, object]:
    segment = rng.choices(SEGMENTS, [42, 33, 25])[0]
    days = max(1, round(rng.gauss(segment.days_as_customer, 180)))
    age = max(18, round(rng.gauss(segment.age, 4.5)))
    return {
        "customer_id": f"C{number:04}",
        "age": age if rng.random() > 0.02 else None,
        "monthly_spend": f"{segment.spend * rng.lognormvariate(0, 0.2):.2f}",
        "visits": max(0, round(rng.gauss(segment.visits, 1.6))),
        "plan": rng.choices(PLANS, segment.plans)[0],
        "channel": rng.choices(CHANNELS, segment.channels)[0],
        "newsletter": "yes" if rng.random() < segment.newsletter else "no",
        "joined": dt.date(2025, 12, 31) - dt.timedelta(days),
    }


if __name__ == "__main__":
    rng = random.Random(0)
    rows = [customer(number, rng) for number in range(1, ROWS + 1)]
    with open("customers.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    print(f"Wrote {len(rows)} rows to customers.csv")
