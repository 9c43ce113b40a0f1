#!/bin/sh
# Runs three primaries with replicas and two Headcount servers on loopback, until Ctrl-C. Nothing is kept.
# The engine takes six ports from ENGINE_PORT and six more 10,000 higher; the servers take two from HTTP_PORT.
set -eu
first=${ENGINE_PORT:-7001} http=${HTTP_PORT:-8081}

fail() {
	echo "$*" >&2
	exit 1
}

engine=$(command -v "${ENGINE:-redis-server}" || command -v "${ENGINE:-valkey-server}") ||
	fail "Install redis-server or valkey-server, or set ENGINE to its path."
cli=$(command -v "${engine%-server}-cli" || command -v redis-cli || command -v valkey-cli) ||
	fail "Install redis-cli or valkey-cli."

mkdir -p .build
folder=$(mktemp -d "$PWD/.build/cluster.XXXXXX")
started=
stop() {
	trap '' INT TERM HUP
	for pid in $started; do
		kill "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
	rm -rf "$folder"
}
trap stop EXIT
trap 'exit 0' INT TERM HUP

# start NAME READY COMMAND… returns once the command has printed READY. The last started is the first stopped.
start() {
	log="$folder/$1.log" ready=$2
	shift 2
	"$@" >"$log" 2>&1 &
	started="$! $started"
	until grep -qs "$ready" "$log"; do
		kill -0 $! 2>/dev/null || fail "$(cat "$log")"
		sleep 0.1
	done
}

ports=$(seq "$first" $((first + 5))) nodes=
for port in $ports; do
	start "engine-$port" "Ready to accept connections" "$engine" --bind 127.0.0.1 --port "$port" --dir "$folder" \
		--save '' --dbfilename "$port.rdb" --repl-diskless-sync-delay 0 --shutdown-timeout 0 \
		--cluster-enabled yes --cluster-config-file "$port.conf" --cluster-node-timeout 3000
	nodes="$nodes 127.0.0.1:$port"
done
"$cli" --cluster create $nodes --cluster-replicas 1 --cluster-yes >"$folder/create.log" 2>&1 || fail "$(cat "$folder/create.log")"
for port in $ports; do
	tries=0
	until "$cli" -p "$port" cluster info | grep -q cluster_state:ok; do
		[ $((tries += 1)) -lt 600 ] || fail "The node on port $port did not join the Cluster."
		sleep 0.1
	done
done

export HEADCOUNT_STORE="redis://127.0.0.1:$first?addr=127.0.0.1:$((first + 1))&addr=127.0.0.1:$((first + 2))"
export HEADCOUNT_ADMIN_TOKEN="${HEADCOUNT_ADMIN_TOKEN:-$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')}"
echo "$HEADCOUNT_ADMIN_TOKEN" >"$folder/admin-token"
for port in "$http" $((http + 1)); do
	start "server-$port" "Listening on" ./headcount serve --http "127.0.0.1:$port" --resp off --demo
	echo "Server: http://127.0.0.1:$port/demo"
done
echo "Store: $HEADCOUNT_STORE"
echo "Logs, and the file admin-token: $folder"
echo "Ctrl-C stops everything, and drops the data."
wait
