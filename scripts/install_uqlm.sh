#!/usr/bin/env bash
# Install uqlm into .venv-uqlm, for benchmarks/uqlm_side.py.
#
# It brings LangChain and its own version of transformers, so it stays in an environment of its own.
set -euo pipefail
cd "$(dirname "$0")/.."

venv=.venv-uqlm

inputs=$(cat requirements/uqlm.txt scripts/install_uqlm.sh | sha256sum)
if [[ "$(cat $venv/installed 2>/dev/null)" == "$inputs" ]]; then
  exit 0
fi

echo "Installing uqlm into $venv (about 2 GB)."
"${PYTHON:-python3}" -m venv $venv
$venv/bin/pip install --quiet --no-compile --requirement requirements/uqlm.txt torch==2.13.0
echo "$inputs" > $venv/installed
