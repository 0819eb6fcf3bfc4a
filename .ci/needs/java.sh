#!/usr/bin/env bash
# HermiT, which comes with owlready2, runs on Java.
set -euo pipefail
command -v java > /dev/null && exit 0
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo apt-get update -q
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends default-jre-headless
