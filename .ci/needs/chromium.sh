#!/usr/bin/env bash
# The site's browser tests drive the system's Chromium.
set -euo pipefail
command -v chromium > /dev/null && exit 0
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo apt-get update -q
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends chromium fonts-dejavu-core
