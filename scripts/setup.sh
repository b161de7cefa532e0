# shellcheck shell=bash
# Installs packages and builds. The other scripts source this; it writes only to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_packages=(gcc libc6-dev clang meson ninja-build pkg-config python3 libbpf-dev libelf-dev
	libdw-dev zlib1g-dev libglib2.0-dev libjansson-dev libyaml-dev libiberty-dev
	libcurl4-openssl-dev libprotobuf-c-dev protobuf-c-compiler)
if [ "$(uname -m)" = x86_64 ]; then
	build_packages+=(libzydis-dev)
fi
if grep -qsE '^ID(_LIKE)?=.*\<ubuntu\>' /etc/os-release; then
	build_packages+=(linux-tools-generic)
else
	build_packages+=(bpftool)
fi

# shellcheck disable=SC2034 # these are for the scripts that source this one
{
	unit_packages=(libcriterion-dev g++ binutils)
	pytest_packages=(python3-pytest python3-pytest-rerunfailures)
	live_packages=("${pytest_packages[@]}" python3-numpy python3-pandas
		libpython3-dev tmux git procps util-linux binutils sudo gunicorn python3-gevent libjemalloc2
		libtcmalloc-minimal4 cmark-gfm chromium chromium-driver firefox-esr python3-selenium
		python3-jsonschema golang-go python3-ipykernel python3-nbclient python3-nbformat python3-pip python3-venv
		time zsh fish groff-base man-db patchelf dpkg-dev python3-uvloop python3-trio musl-tools
		openssl systemd python3-yaml)
	[ "$(uname -m)" != x86_64 ] || live_packages+=(libc6-i386)
	kernel_packages=("${pytest_packages[@]}" qemu-system-x86 busybox-static cpio)
}

say() {
	echo "scalene-bpf: $*" >&2
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Under sudo, the build still belongs to whoever owns the checkout.
as_owner() {
	if [ "$(id -u)" = 0 ] && [ "$(stat -c %u "$root")" != 0 ]; then
		setpriv --reuid "$(stat -c %u "$root")" --regid "$(stat -c %g "$root")" --clear-groups "$@"
	else
		"$@"
	fi
}

# Shows a command's output only if it fails.
quietly() {
	local output
	if ! output=$("$@" 2>&1 </dev/null); then
		echo "$output" >&2
		return 1
	fi
}

# Prints those of the packages that are not installed, one to a line.
missing_packages() {
	# Other distributions: meson names whatever is missing.
	command -v dpkg-query >/dev/null || return 0
	local installed package
	# A renamed package provides its old name, as libtcmalloc-minimal4t64 does in Debian 13.
	installed=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' |
		sed -n 's/^installed //p' | tr ', ' '\n')
	for package in "$@"; do
		grep -qxF "$package" <<<"$installed" || echo "$package"
	done
}

install_missing() {
	local missing
	mapfile -t missing < <(missing_packages "$@")
	[ ${#missing[@]} -gt 0 ] || return 0

	say "installing ${missing[*]}"
	quietly as_root apt-get update || true # one broken source need not stop us
	if ! quietly as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y --no-install-recommends "${missing[@]}"; then
		say "could not install them; install these packages as root, then try again"
		return 1
	fi
}

# A container's image often comes without them.
need_package_lists() {
	[ -n "$(apt-get indextargets 'Identifier: Packages')" ] || quietly as_root apt-get update || true
}

# build DIRECTORY [MESON OPTIONS]: brings a build up to date.
build() {
	local directory=$root/$1
	shift
	as_owner mkdir -p "$directory"
	(
		flock 9 # two runs at once must not build at once
		if [ ! -f "$directory/build.ninja" ]; then
			say "building in $directory"
			quietly as_owner meson setup "$directory" "$root" "$@" || exit
		fi
		quietly as_owner ninja --quiet -C "$directory"
	) 9<"$directory/."
}

# What makes a wheel, from PyPI: Debian's releases are too old.
wheel_tools=$root/build/wheel-tools
install_wheel_tools() {
	local wanted=$root/scripts/wheel-requirements.txt
	! cmp -s "$wanted" "$wheel_tools/installed" || return 0
	install_missing python3-venv
	say "installing the tools for a wheel in $wheel_tools"
	quietly as_owner /usr/bin/python3 -m venv "$wheel_tools"
	quietly as_owner "$wheel_tools/bin/pip" install --only-binary :all: -r "$wanted"
	as_owner cp "$wanted" "$wheel_tools/installed"
}

# clang_package oldest|newest
clang_package() {
	local order=-V
	[ "$1" = oldest ] || order=-Vr
	need_package_lists
	apt-cache search --names-only '^clang-[0-9]+$' | cut -d' ' -f1 | sort "$order" | sed -n 1p
}

build_sanitized() {
	build build/sanitized -Dunit_tests=true -Db_sanitize=address,undefined -Db_lundef=false
}
