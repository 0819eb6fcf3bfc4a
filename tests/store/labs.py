"""Labs with small studies of tables and short recordings, which run in a moment, and stores that they share."""

import json
import shutil
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from kr.simulation.physiology import Scenario, simulate

REGIONAL = {
    "analysis": "regional",
    "steps": {
        "regions": {"use": "region_average", "from": "study.t"},
        "group": {"use": "one_sample_t", "tests": "all"},
    },
}
DOSED = {
    "analysis": "dosed",
    "steps": {
        "people": {"use": "average", "from": "study.t"},
        "slope": {"use": "correlation", "against": "dose"},
    },
}
RECORDED = {
    "analysis": "recorded",
    "steps": {
        "density": {"use": "optical_density"},
        "hb": {"use": "beer_lambert"},
        "betas": {"use": "glm"},
        "regions": {"use": "region_average", "where": {"chromophore": "hbo"}},
        "group": {"use": "one_sample_t", "tests": "all"},
    },
}
CHANNELS = ["S1_D1", "S2_D2", "S3_D3"]


@cache
def snirf(lab, person, take):
    """The bytes of a recording that is unlike any other's."""
    scenario = Scenario(long_channels=3, short_channels=0, duration_s=120, sampling_rate=4)
    with TemporaryDirectory() as folder:
        simulate(scenario, 100 * lab + 10 * take + int(person[-1])).save(Path(folder, "r.snirf"), person)
        return Path(folder, "r.snirf").read_bytes()


def merge(source, target):
    """As `git pull` does: all but this copy's own folders, and the later format."""
    formats = [Path(store, "format").read_text() for store in (source, target) if Path(store, "format").exists()]
    shutil.copytree(source, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns("local", "cache", "index"))
    Path(target, "format").write_text(max(formats))


@dataclass
class Lab:
    """Every lab's study is called `recordings`, and its people sub-01 and so on. Their numbers are their own."""

    number: int
    id: str | None = None
    name: str = "recordings"
    goal: str = "To see."
    claim: str = "It rises."
    region: tuple = ("S1_D1",)
    people: tuple = tuple(f"sub-0{n}" for n in range(1, 8))
    dose_offset: int = 0
    height: int = 170
    take: int | None = None  # of their recordings, if they have any
    more: dict = field(default_factory=dict)

    def value(self, person, channel="S1_D1"):
        return round(1 + self.number + int(person[-1]) ** 2 / 100 + CHANNELS.index(channel) / 8 + 0.000317, 6)

    def dose(self, person):
        return f"{self.number + 1}{person[-1]}{self.dose_offset}.70913"

    def write(self, folder=None):
        """The study's file."""
        folder = Path(folder or f"lab{self.number}")
        folder.mkdir(exist_ok=True)
        rows = [f"{who},{channel},{self.value(who, channel)}\n" for who in self.people for channel in CHANNELS]
        (folder / "t.csv").write_text("".join(["participant,channel,estimate\n", *rows]))
        covariates = [f"{who},{self.dose(who)},{self.height}\n" for who in self.people]
        (folder / "people.csv").write_text("".join(["participant,dose,height\n", *covariates]))
        study = {
            "study": self.name,
            "title": f"lab{self.number}",
            "goal": self.goal,
            "participants": "people.csv",
            "tables": {"t": "t.csv"},
            "regions": {"motor": {"channels": list(self.region)}},
            "hypotheses": {"rise": {"claim": self.claim, "where": {"region": "motor"}, "expect": "positive"}},
        }
        if self.take is not None:
            study["recordings"] = "{participant}.snirf"
            for file in folder.glob("*.snirf"):
                file.unlink()
            for who in self.people:
                (folder / f"{who}.snirf").write_bytes(snirf(self.number, who, self.take))
        (folder / "study.yaml").write_text(json.dumps(study | ({"id": self.id} if self.id else {}) | self.more))
        return folder / "study.yaml"
