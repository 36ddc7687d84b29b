"""Print one CSV row for each finished run of a comparison: python results/collect.py DIR"""

import csv
import sys
from pathlib import Path

from reading import COLUMNS, rows_in

writer = csv.DictWriter(sys.stdout, COLUMNS, extrasaction="ignore", lineterminator="\n")
writer.writeheader()
writer.writerows(rows_in(Path(sys.argv[1])))
