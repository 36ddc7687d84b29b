"""Print one CSV row for each finished run of a comparison: python results/collect.py DIR"""

import csv
import json
import sys
from pathlib import Path

KEYS = ["accuracy", "all_class_accuracy", "forgetting"]

writer = csv.writer(sys.stdout, lineterminator="\n")
writer.writerow(["variant", "seed", *KEYS, "untrained", "pixels", "steps", "seconds", "bytes"])
for file in sorted(Path(sys.argv[1]).glob("*/seed*/results.json")):
    found = json.loads(file.read_text())
    baselines = [found[name]["all_class_accuracy"] for name in ("untrained", "pixels")]
    scores = [score and round(score, 3) for score in [*(found[key] for key in KEYS), *baselines]]
    costs = [found["steps"], round(found["train_seconds"], 1), found["extra_bytes"]]
    writer.writerow([file.parents[1].name, found["config"]["seed"], *scores, *costs])
