"""CURL on MNIST, one digit after the other."""

from functools import partial

from checking import Measures, Rows, main, mnist, tuned

from audr.data.scenarios import class_incremental
from audr.taskfree.curl import CURL
from audr.training.fit import fit


def curl() -> Rows:
    "200 steps of 100 images on each digit, where the paper takes 10,000."

    def run(seed: int, validation: bool, curl_replay: bool) -> Measures:
        options = {"stream": "abrupt", "epochs": 4, "max_steps": 200, "batch_size": 100}
        options |= {"augment": False, "learning_rate": 1e-3, "weight_decay": 0, "seed": seed}
        scenario = class_incremental(mnist(validation), 10)
        training = fit(scenario, CURL(), "mlp", curl_replay=curl_replay, **options)
        found = training.results()
        return {
            "cluster accuracy": found["clusters"]["accuracy"],
            "components": training.learner.part(CURL).count,
            "components in use": found["clusters"]["count"],
            "kNN accuracy": found["all_class_accuracy"],
        }

    return tuned("no replay", partial(run, curl_replay=False)) | tuned(
        "replay", partial(run, curl_replay=True)
    )


if __name__ == "__main__":
    main(curl)
