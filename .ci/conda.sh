# shellcheck shell=bash
# Sourced by the install scripts.

# conda_programs NAME 'PACKAGE...' PROGRAM... installs conda-forge packages into
# an environment of their own, once, and links the programs into the tools' bin.
conda_programs() {
  local prefix=$INFERSWEEP_CI_TOOLS/conda/$1 packages program
  read -ra packages <<<"$2"
  shift 2
  if [ ! -x "$prefix/bin/$1" ]; then
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "${packages[@]}"
  fi
  for program; do
    ln -sf "$prefix/bin/$program" "$INFERSWEEP_CI_TOOLS/bin/"
  done
}
