"""The benchmark's figures as tables."""

from audr.experiment.tables import Table


def step_table(figures: dict, backbone: str) -> Table:
    timed = {n: f for n, f in figures["steps"][backbone].items() if "seconds" in f}

    def ratio(top: str, bottom: str) -> str | None:
        both = top in timed and bottom in timed
        return f"{timed[top]['seconds'] / timed[bottom]['seconds']:.2f}x" if both else None

    rows: list = []
    for name, found in figures["steps"][backbone].items():
        if name not in timed:
            rows.append([name, f"not measured: {found['error']}", *[None] * 5])
            continue
        times = [1000 * found[key] for key in ("seconds", "fastest", "slowest")]
        digits = 0 if times[0] > 100 else 1
        ratios = [ratio("plain", name), ratio(name, "lump"), ratio(name, "finetune")]
        spread = f"{times[1]:.{digits}f} to {times[2]:.{digits}f}"
        rows.append([name, f"{times[0]:.{digits}f}", spread, *ratios, found["megabytes"]])
    headings = ["contender", "ms a step", "range", "speed over plain", "time over lump"]
    caption = f"{backbone}, SimSiam, 256 images"
    return Table([*headings, "time over finetune", "peak MB"], rows, caption)


def other_table(figures: dict) -> Table:
    machine, rows = figures["machine"], []
    rate = machine["flops_per_second"]
    rows.append([f"matrix products in {machine['precision']}", f"{rate / 1e12:.2f} TFLOP/s"])
    for backbone, steps in figures["steps"].items():
        lump, network = (steps.get(name, {}).get("seconds") for name in ("lump", "network"))
        if lump:
            share = figures["flops"][backbone] / lump / rate
            rows.append([f"{backbone}: lump's share of that rate", f"{share:.0%}"])
        if lump and network:
            rows.append([f"{backbone}: views, buffer, bookkeeping", f"{1 - network / lump:.0%}"])
    for name, found in figures["knn"].items():
        if "seconds" in found:
            cost = f"{found['seconds']:.3g} s, {found['extra_megabytes']} MB extra"
            rows.append([f"{name}, 50,000 x 10,000 x 512", cost])
    caption = f"{machine['hardware']}, {machine['threads']} threads, torch {machine['torch']}"
    return Table(["measure", "figure"], list(rows), caption)


def tables(figures: dict) -> list[Table]:
    return [*(step_table(figures, name) for name in figures["steps"]), other_table(figures)]
