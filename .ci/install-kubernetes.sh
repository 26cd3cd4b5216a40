#!/usr/bin/env bash
# A Kubernetes control plane, and the programs that the tests' pods run.
set -euo pipefail
# shellcheck source=.ci/conda.sh
. "$(dirname "$0")/conda.sh"

conda_programs kubernetes 'kubernetes-server=1.34 kubernetes-client=1.34 etcd' \
  kube-apiserver kube-controller-manager kube-scheduler kubectl etcd

packages=(iproute2 util-linux nats-server nginx-light openmpi-bin)
if [ "$(type -P ip nsenter nats-server nginx mpirun | wc -l)" -lt 5 ]; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi
