#!/usr/bin/env bash
# Installs a real Slurm, and the services that a multi-node recipe starts.
set -euo pipefail
. "$(dirname "$0")/conda.sh"

packages=(munge slurmctld slurmd slurm-client slurm-wlm-basic-plugins libpmix-dev iproute2 nats-server nginx)
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
  apt-get update --quiet
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends "${packages[@]}"
fi
conda_programs etcd etcd etcd
