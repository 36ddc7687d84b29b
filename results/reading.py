"""The files of this folder as tables, for the results chapters."""

import csv
import json
from pathlib import Path

from audr.experiment.tables import Table, estimate

FOLDER = Path(__file__).parent
SCORES = {"accuracy": "accuracy", "all-class": "all_class_accuracy", "forgetting": "forgetting"}
Row = dict[str, str]


def runs(name: str) -> dict[str, list[Row]]:
    "For each variant of NAME.csv, a row for each seed."
    variants: dict[str, list[Row]] = {}
    rows = csv.DictReader((FOLDER / f"{name}.csv").read_text().splitlines())
    for row in sorted(rows, key=lambda row: (row["variant"], int(row["seed"]))):
        variants.setdefault(row["variant"], []).append(row)
    return variants


def values(rows: list[Row], key: str = "all_class_accuracy") -> list[float]:
    return [float(row[key]) for row in rows if row[key]]


def gaps(ours: list[Row], theirs: list[Row], key: str = "all_class_accuracy") -> list[float]:
    "Ours minus theirs, for each seed that both have."
    by_seed = {row["seed"]: float(row[key]) for row in theirs}
    return [float(row[key]) - by_seed[row["seed"]] for row in ours if row["seed"] in by_seed]


def table(name: str) -> Table:
    found = runs(name)
    rows = [
        [variant, *(estimate(values(each, key)) for key in SCORES.values()), len(each)]
        for variant, each in found.items()
    ]
    most = max(found.values(), key=len)
    rows += [
        [f"({start})", None, estimate(values(most, start)), None, len(most)]
        for start in ("untrained", "pixels")
    ]
    return Table(["variant", *SCORES, "seeds"], rows)


def side_by_side(**names: str) -> Table:
    "One column for each file of validation runs."
    found = [runs(name) for name in names.values()]
    variants = sorted({variant for each in found for variant in each})
    rows = [[v, *(estimate(values(each.get(v, []))) for each in found)] for v in variants]
    starts = [estimate(values(next(iter(each.values())), "untrained")) for each in found]
    return Table(
        ["variant", *(heading.replace("_", " ") for heading in names)],
        [*rows, ["(before training)", *starts]],
        "All-class accuracy on validation images, one seed",
    )


def check(*names: str, digits: int = 2) -> Table:
    "The checks of these names, which must have the same measures, in one table."
    found = {}
    for name in names:
        found |= json.loads((FOLDER / "checks" / f"{name}.json").read_text())
    keys = list(next(iter(found.values()))[0])

    def cell(seeds: list[dict[str, float]], key: str) -> str:
        mean, deviation = vars(estimate(seed[key] for seed in seeds)).values()
        return f"{mean:.{digits}f}" + ("" if deviation is None else f" ± {deviation:.{digits}f}")

    rows = [[v, *(cell(seeds, key) for key in keys), len(seeds)] for v, seeds in found.items()]
    return Table(["", *keys, "runs"], rows)
