"""What placing a probe adds to `kr add`: the same recording with its landmarks, and without."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import KR, measure, scratch, typical

from kr.anatomy import template
from kr.values.parts import Channel, Montage
from kr.values.recording import Recording


def recording(count):
    """The `count` shortest channels of 20 mm or more between 10-5 sites."""
    sites = np.unique(list(template.sites().values()), axis=0)
    sources, detectors = sites[::2], sites[1::2]
    lengths = np.linalg.norm(sources[:, None] - detectors, axis=2)
    pairs = sorted(np.argwhere(lengths >= 20).tolist(), key=lambda pair: lengths[tuple(pair)])[:count]
    channels = tuple(
        Channel(f"S{s + 1}_D{d + 1}", f"S{s + 1}", f"D{d + 1}", (760.0, 850.0), tuple(sources[s]), tuple(detectors[d]))
        for s, d in pairs
    )
    return Recording(np.random.default_rng(0).uniform(1, 2, (count, 2, 50)), "intensity", 5.0, channels)


def first_and_second_add(folder, signal):
    signal.save(Path(folder, "p1.snirf"))
    study, store = Path(folder, "study.yaml"), Path(folder, "store")
    study.write_text('study: placing\nrecordings: "{participant}.snirf"\n')
    rounds = []
    for _ in range(3):
        shutil.rmtree(store, ignore_errors=True)
        rounds.append([measure(*KR, "--store", store, "add", study) for _ in range(2)])
    return np.array([typical(costs).seconds for costs in zip(*rounds, strict=True)])


landmarks = Montage(landmarks={name: tuple(template.sites()[name]) for name in ("Nz", "Iz", "LPA", "RPA", "Cz")})
for count in (100, 3000):
    with scratch() as folder:
        unplaced = first_and_second_add(folder, recording(count))
        first, again = first_and_second_add(folder, replace(recording(count), montage=landmarks)) - unplaced
    print(f"{count} channels: placing adds {first:.2f} s the first time, and {again:.2f} s after that")
