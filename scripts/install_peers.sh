#!/usr/bin/env bash
# Install uqlm and LM-Polygraph into .venv-peers, for benchmarks.peers.
#
# They bring LangChain and other versions of transformers and NumPy, so they get an environment of their own.
set -euo pipefail
cd "$(dirname "$0")/.."

venv=.venv-peers

inputs=$(cat requirements/peers.txt scripts/install_peers.sh | sha256sum)
if [[ "$(cat $venv/installed 2>/dev/null)" == "$inputs" ]]; then
  exit 0
fi

echo "Installing the peers into $venv (about 3 GB)."
"${PYTHON:-python3}" -m venv $venv
$venv/bin/pip install --quiet --no-compile --requirement requirements/peers.txt torch==2.13.0
echo "$inputs" > $venv/installed
