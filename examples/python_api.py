"""The main job from Python: python python_api.py STUDY.yaml"""

import sys
from pathlib import Path

import kr

study = Path(sys.argv[1])
project = kr.Project("example-store")

run = project.run("activation", study)
for verdict in run.verdicts:
    print(verdict["hypothesis"], "is", verdict["verdict"])

# Results and answers are DataFrames.
group = run.results("group", iris=True)
print(group[["region", "condition", "chromophore", "estimate", "p_adjusted"]])
print(
    project.query("""
        SELECT ?participant (AVG(?index) AS ?coupling) {
          ?r kr:step "coupled" ; kr:participant/rdfs:label ?participant ; kr:estimate ?index }
        GROUP BY ?participant ORDER BY ?coupling""")
)

# Where the strongest effect came from.
strongest = group.loc[group.p.idxmin()]
print(run.why(strongest.result)[["kind", "name"]])

# A reviewer needs one file and the raw data.
sent = run.export("run.zip")
print(kr.Project("reviewer-store").reproduce(sent, data=study.parent).verdict)
