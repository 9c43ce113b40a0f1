# Finds and installs the programs that the tests drive. The Makefile sources it from the top folder.

has() { command -v "$1" >/dev/null 2>&1; }

# Each line is a program, then the Debian package that has it.
programs() {
	cat <<-LIST
		chromium chromium
		redis-server redis-server
		npm npm
	LIST
}

missing_packages() {
	programs | while read -r program package; do
		has "$program" || echo "$package"
	done
}

# apt_install works as root, or where sudo needs no password.
apt_install() {
	has apt-get || return 1
	as_root=
	[ "$(id -u)" = 0 ] || as_root="sudo -n"
	$as_root apt-get update -qq &&
		$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

install_tools() {
	packages=$(missing_packages)
	if [ -n "$packages" ]; then
		echo "Installing" $packages
		apt_install $packages || echo "Could not install" $packages
	fi
	if has npm && ! [ web/node_modules/.package-lock.json -nt web/package-lock.json ]; then
		(cd web && npm ci --no-audit --no-fund) || return 1
	fi
	[ "${CI:-}" != true ] || report_missing
}

with_node() {
	if has npm; then (cd web && "$@"); else echo "Skipped, for lack of Node.js: $*"; fi
}

report_missing() {
	packages=$(missing_packages)
	[ -n "$packages" ] || return 0
	echo "The suites that need these are skipped:" $packages
	echo "Get them with: sudo apt-get install" $packages "(or your system's packages for the same programs)"
	[ "${CI:-}" != true ]
}
