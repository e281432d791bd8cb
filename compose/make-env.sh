#!/usr/bin/env bash
# Write Compose's settings, with new random passwords and keys, into .env or the file given. It never overwrites one.
set -euo pipefail -o noclobber
umask 077
file="${1:-$(dirname "$0")/../.env}"
{
  echo "# The share of answers whose text is stored for a person to check, such as 0.02. The live figures need it."
  echo "KNOWSVC_AUDIT_RATE=0"
  for name in KNOWSVC_API_KEYS KNOWSVC_REVIEWER_KEYS KNOWSVC_ADMIN_KEY POSTGRES_PASSWORD GRAFANA_PASSWORD; do
    echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
  done
} >"$file"
echo "Now choose KNOWSVC_AUDIT_RATE in $file."
echo "At 0 no answer is audited, so the live figures stay unknown. At 0.02 the text of 2% of answers is stored."
echo "Alerts reach nobody until you give them a receiver: compose/alertmanager.yml says how."
