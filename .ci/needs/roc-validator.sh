#!/usr/bin/env bash
# roc-validator judges exported crates. It pins rich below what import-linter needs, so it has an environment of its own.
set -euo pipefail
home="$(dirname "$0")/../../.venv-roc-validator"
[ -x "$home/bin/rocrate-validator" ] && exit 0
python -m venv "$home"
"$home/bin/python" -m pip install -q "roc-validator==0.13.*"
