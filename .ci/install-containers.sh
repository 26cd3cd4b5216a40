#!/usr/bin/env bash
# Installs two real container runtimes, and the tools for squash files.
set -euo pipefail
source "$(dirname "$0")/conda.sh"

packages=(podman runc squashfs-tools)
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
  apt-get update --quiet
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends "${packages[@]}"
fi
conda_programs apptainer apptainer apptainer
