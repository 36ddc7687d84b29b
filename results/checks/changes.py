"""Change-point filters on two classic series, and detectors on a stream of images."""

from time import perf_counter

import numpy as np
from checking import Rows, main

from audr.data.datasets import load_data
from audr.data.scenarios import class_incremental
from audr.experiment.presets import PRESETS
from audr.taskfree.bocpd import Filter, Level
from audr.taskfree.detectors import ChangePoints
from audr.taskfree.gp import fit_filter
from audr.training.boundaries import Boundaries
from audr.training.fit import fit
from audr.training.learner import Learner
from audr.training.method import Finetune


def scored(watcher: Filter, series: np.ndarray, start: int) -> list[dict[str, float]]:
    began = perf_counter()
    nats = np.array([watcher(value).surprise for value in series])[start:]
    spread = nats.std() / len(nats) ** 0.5
    return [{"nats": nats.mean(), "standard error": spread, "seconds": perf_counter() - began}]


def standardised(series: np.ndarray) -> np.ndarray:
    "By the whole series, as both published protocols do."
    return (series - series.mean()) / series.std()


def well_log() -> Rows:
    "Turner's protocol: his prior, and the last 2,050 readings."
    watcher = Filter(Level(mean=-0.13859), hazard=1 / 250, a=1, b=0.82328)
    return {"BOCPD": scored(watcher, standardised(np.loadtxt("well_log.txt")), 2000)}


def nile() -> Rows:
    "Fitted to the first 250 years, and scored on the other 413."
    series = standardised(np.loadtxt("nile_minima.txt", delimiter=",")[:, 1])
    return {
        "level": scored(Filter(Level()), series, 250),
        "GP over time": scored(fit_filter(series[:250], longest=200), series, 250),
        "autoregressive GP": scored(fit_filter(series[:250], lags=2, longest=200), series, 250),
    }


class Timed(Boundaries):
    "Lets both detectors watch one run, and times them."

    name = "bocpd"

    def __init__(self) -> None:
        super().__init__()
        self.detectors = {name: ChangePoints(name) for name in ("bocpd", "gp")}
        self.seconds = dict.fromkeys(self.detectors, 0.0)

    def before_step(self, learner: Learner) -> None:
        for name, detector in self.detectors.items():
            began = perf_counter()
            if detector.before_step(learner) is not None:
                detector.found.append(learner.steps_in_task)
            self.seconds[name] += perf_counter() - began


def cifar_shifts() -> Rows:
    "One pass of the `small` preset, with the classes paired anew for each seed."
    data, rows = load_data("cifar10/"), Rows()
    for seed in range(1, 6):
        options = PRESETS["small"] | {"stream": "abrupt", "epochs": 1, "seed": seed}
        scenario = class_incremental(data, 5, "random", seed)
        training = fit(scenario, Finetune(), detector=Timed(), **options)
        timed, shifts = training.boundaries, training.results()["boundaries"]["true"]
        for name, detector in timed.detectors.items():
            delays = [
                [a - shift for a in detector.found if 0 <= a - shift <= 20] for shift in shifts
            ]
            hits = [each[0] for each in delays if each]
            step_seconds = training.seconds - sum(timed.seconds.values())
            rows.setdefault(name, []).append(
                {
                    "shifts found (%)": 100 * len(hits) / len(shifts),
                    "false alarms": len(detector.found) - len(hits),
                    "longest delay": max(hits, default=0),
                    "step time (%)": 100 * timed.seconds[name] / step_seconds,
                }
            )
    return rows


if __name__ == "__main__":
    main(well_log, nile, cifar_shifts)
