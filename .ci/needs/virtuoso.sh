#!/usr/bin/env bash
# The tests of `kr push` start Virtuoso themselves. This package has its programs alone, and sets up no service.
set -euo pipefail
command -v virtuoso-t > /dev/null && exit 0
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo apt-get update -q
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends virtuoso-opensource-7-bin
