#!/usr/bin/env bash
# Write new random passwords and keys for Compose into .env, or into the file given. It never overwrites one.
set -euo pipefail -o noclobber
umask 077
for name in KNOWSVC_API_KEYS KNOWSVC_REVIEWER_KEYS KNOWSVC_ADMIN_KEY POSTGRES_PASSWORD GRAFANA_PASSWORD; do
  echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
done >"${1:-$(dirname "$0")/../.env}"
