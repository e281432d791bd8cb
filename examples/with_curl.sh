#!/usr/bin/env bash
# The verdict is in the reply, and in its headers. Feedback needs only the reply's id.
set -euo pipefail
url="${KNOWSVC_URL:-http://127.0.0.1:8000}/v1"
call() { curl --silent --fail-with-body -H "Authorization: Bearer ${KNOWSVC_API_KEY:-none}" -H 'Content-Type: application/json' "$@"; }

reply=$(call --include "$url/chat/completions" \
  -d '{"messages": [{"role": "user", "content": "What is the capital of France?"}], "temperature": 0}')
echo "$reply"

id=$(grep -o 'chatcmpl-[0-9a-f]*' <<<"$reply")
call "$url/feedback" -d "{\"completion_id\": \"$id\", \"correct\": true}"
echo
