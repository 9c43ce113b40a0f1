#!/bin/sh
# Runs long tests, each in a process of its own, with its output in .build/soak.
# Usage: soak.sh trials|store|fuzz JOBS [FUZZTIME]
set -eu
logs=.build/soak
mkdir -p "$logs"

# Prints "FOLDER NAME" for each function under a folder whose name matches a pattern.
functions() {
	grep -rEo --include='*_test.go' --exclude-dir=node_modules --exclude-dir=.build "^func $2[A-Za-z0-9_]*" "$1" |
		sed 's|/[^/]*:func | |'
}

# Runs `go test` on one function, and prints its verdict with its figures.
run() {
	folder=$1 name=$2
	shift 2
	log="$logs/${folder##*/}.$name.log"
	if go test "$folder" -timeout 0 "$@" >"$log" 2>&1; then
		echo "ok   $folder $name"
		grep -E '_test\.go:[0-9]+: ' "$log" || grep 'execs: ' "$log" | tail -n 1
	else
		echo "FAIL $folder $name: see $log"
		exit 1
	fi
}

case $1 in
trials) functions ./server/internal/test/faults TestTrial | xargs -L 1 -P "$2" sh "$0" one-test ;;
store) functions ./server/internal/store/local 'Test[A-Za-z]*(PowerCut|IOError)' | xargs -L 1 -P "$2" sh "$0" one-test ;;
fuzz) functions . Fuzz | xargs -L 1 -P "$2" sh "$0" one-fuzzer "$3" ;;
one-test)
	export HEADCOUNT_SOAK=1
	run "$2" "$3" -v -count 1 -run "^$3\$"
	;;
one-fuzzer) run "$3" "$4" -run '^$' -fuzz "^$4\$" -fuzztime "$2" -fuzzminimizetime 5s -parallel 1 ;;
*)
	echo "usage: soak.sh trials|store|fuzz JOBS [FUZZTIME]" >&2
	exit 2
	;;
esac
