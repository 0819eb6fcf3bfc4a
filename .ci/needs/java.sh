#!/usr/bin/env bash
# HermiT, which comes with owlready2, runs on Java. The check of the OWL 2 DL profile is compiled.
set -euo pipefail
command -v javac > /dev/null && exit 0
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo apt-get update -q
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends default-jdk-headless
