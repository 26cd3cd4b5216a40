#!/usr/bin/env bash
# The linter, and the real engine that the tests sweep.
set -euo pipefail
source "$(dirname "$0")/conda.sh"

conda_programs lint golangci-lint golangci-lint
conda_programs llama 'llama.cpp=*=cpu*' llama-server
