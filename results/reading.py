"""The files of this folder as tables, for the results chapters."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from audr.experiment.tables import Table, estimate, interval

FOLDER = Path(__file__).parent
SCORES = {"accuracy": "accuracy", "all-class": "all_class_accuracy", "forgetting": "forgetting"}
BENCHMARKS = {"MNIST": "plus-mnist", "CIFAR-10": "small/cifar10", "CIFAR-100": "small/cifar100"}
STARTS = ("untrained", "pixels")
COLUMNS = ["variant", "seed", "accuracy", "all_class_accuracy", "forgetting", *STARTS]
COLUMNS += ["steps", "seconds", "bytes"]
Row = dict[str, str]


def rows_in(comparison: Path) -> Iterator[Row]:
    "The finished runs of a folder as a CSV file would give them, with any scores on other data."
    for file in sorted(comparison.glob("*/seed*/results.json")):
        found, elsewhere = json.loads(file.read_text()), file.with_name("evaluations.json")
        scores = {key: found[key] for key in SCORES.values()}
        scores |= {start: found[start]["all_class_accuracy"] for start in STARTS}
        scores |= json.loads(elsewhere.read_text()) if elsewhere.exists() else {}
        scores |= {f"task {n}": best for n, best in enumerate(found["best_accuracies"], 1)}
        scores |= {"seed": found["config"]["seed"], "steps": found["steps"]}
        scores |= {"seconds": round(found["train_seconds"], 1), "bytes": found["extra_bytes"]}
        cells = {key: "" if v is None else str(round(v, 3)) for key, v in scores.items()}
        yield {"variant": file.parents[1].name} | cells


def runs(name: str) -> dict[str, list[Row]]:
    "For each variant, a row for each seed: from NAME.csv, and from the run folders under NAME/."
    file = FOLDER / f"{name}.csv"
    listed = csv.DictReader(file.read_text().splitlines()) if file.exists() else []
    rows = {(row["variant"], int(row["seed"])): row for row in [*listed, *rows_in(FOLDER / name)]}
    variants: dict[str, list[Row]] = {}
    for variant, seed in sorted(rows):
        variants.setdefault(variant, []).append(rows[variant, seed])
    return variants


def values(rows: list[Row], key: str = "all_class_accuracy") -> list[float]:
    return [float(row[key]) for row in rows if row.get(key)]


def gaps(ours: list[Row], theirs: list[Row], key: str = "all_class_accuracy") -> list[float]:
    "Ours minus theirs, for each seed at which both have that score."
    mine, other = (
        {r["seed"]: float(r[key]) for r in rows if r.get(key)} for rows in (ours, theirs)
    )
    return [mine[seed] - other[seed] for seed in mine if seed in other]


def paired(differences: list[float]) -> str | None:
    "The mean with its 95% interval, if there are seeds enough for one."
    if len(differences) < 2:
        return None
    return "{:+.2f} ({:+.2f} to {:+.2f})".format(fmean(differences), *interval(differences))


def table(name: str, caption: str = "") -> Table:
    found = runs(name)
    rows = [
        [variant, *(estimate(values(each, key)) for key in SCORES.values()), len(each)]
        for variant, each in found.items()
    ]
    most = max(found.values(), key=len)
    rows += [
        [f"({start})", None, estimate(values(most, start)), None, len(most)] for start in STARTS
    ]
    return Table(["variant", *SCORES, "seeds"], rows, caption)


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
