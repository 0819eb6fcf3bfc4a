"""Studies of each design, with the classes that a textbook would give them."""

from pathlib import Path

SET, FOUND = "role: manipulated", "role: observed"
DESIGNS = [
    ("", []),
    (f"factors: {{a: {{varies: within, {SET}}}}}\ncounterbalanced: yes", ["within-subject", "counterbalanced"]),
    (f"factors: {{a: {{varies: between, {FOUND}}}}}", ["between-subject", "observational"]),
    (f"factors: {{a: {{varies: within, {SET}}}, b: {{varies: between, {FOUND}}}}}", ["mixed", "factorial"]),
    (f"factors: {{a: {{varies: within, {SET}}}, b: {{varies: between, role: nuisance}}}}", ["within-subject"]),
    ("factors: {a: {varies: within}, b: {}}\nblinded: single", ["factorial", "blinded"]),
    ("design: within\nrandomised: yes\nblinded: no", ["within-subject", "randomised"]),
]


def design_study(text, name="s"):
    Path("scores.csv").write_text("participant,score\np1,1\np2,2\n")
    Path("study.yaml").write_text(f"study: {name}\ntables: {{scores: scores.csv}}\n{text}")
    return "study.yaml"
