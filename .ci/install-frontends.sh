#!/usr/bin/env bash
# Installs the real SGLang router and Dynamo, behind a Python named frontends-python.
set -euo pipefail

venv=$INFERSWEEP_CI_TOOLS/frontends
python=$INFERSWEEP_CI_TOOLS/bin/frontends-python
if [ ! -x "$python" ]; then
  python3 -m venv "$venv"
  # One after the other: they pin different versions of libraries that the tests do not reach.
  for package in sglang-router==0.3.2 ai-dynamo==1.2.1; do
    "$venv/bin/pip" install --quiet --no-compile --no-warn-conflicts --only-binary :all: "$package"
  done
  printf '#!/usr/bin/env bash\nexec %q "$@"\n' "$venv/bin/python" >"$python"
  chmod +x "$python"
fi
