#!/usr/bin/env bash
# Runs the official MCP conformance suite against `toolhost serve --http`: uv run bash benchmarks/conformance.sh [DIR]
# It needs npm, and installs the suite's two versions (and Node 22 for the newer) into DIR.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=${1:-$(mktemp -d)}
mkdir -p "$work/old" "$work/new" && cd "$work"
suite=@modelcontextprotocol/conformance
[ -d old/node_modules ] || npm install --prefix old --silent --ignore-scripts $suite@0.1.13
[ -d new/node_modules ] || { npm install --prefix new --silent node@22.23.3 &&
  npm install --prefix new --silent --ignore-scripts $suite@0.2.0-alpha.12; }

: >server.err
toolhost --load "$root/plugins/mcp_bridge/tests/fixture_tools.py" serve --http --port 0 </dev/null 2>server.err &
trap 'kill $!' EXIT
for _ in $(seq 100); do url=$(grep -o 'http://.*/mcp' server.err) && break || sleep 0.2; done

failed=0
run() {
  local era=$1 scenario=$2
  shift 2
  if "$@" server --url "$url" --scenario "$scenario" ${spec:+--spec-version "$spec"} >"$era-$scenario.txt" 2>&1
  then echo "passed  $era  $scenario"
  else echo "FAILED  $era  $scenario (see $work/$era-$scenario.txt)" && failed=1
  fi
}
both="tools-list tools-call-simple-text tools-call-image tools-call-mixed-content tools-call-error
  tools-call-with-progress json-schema-2020-12 dns-rebinding-protection"
for scenario in server-initialize ping $both; do spec='' run handshake "$scenario" old/node_modules/.bin/conformance; done
for scenario in $both http-header-validation; do
  spec=2026-07-28 run 2026-07-28 "$scenario" new/node_modules/.bin/node new/node_modules/.bin/conformance
done
exit $failed
