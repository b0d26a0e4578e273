# shellcheck shell=bash disable=SC2034
# Sourced by the scripts. Their own messages go to standard error.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_dir=$(realpath -m "${ABBA_BUILD_DIR:-$root/build}")

# NVIDIA's packages leave the toolkit off the path.
export PATH=$PATH:/usr/local/cuda/bin
# Clones and worktrees then share their compiled objects.
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root}

build_packages=(
  ccache cmake g++ git ninja-build pkg-config python3
  libbenchmark-dev libboost-dev libboost-filesystem-dev libcli11-dev libfmt-dev libgmock-dev
  libgtest-dev libhwy-dev librapidcheck-dev libsqlite3-dev libsqlitecpp-dev libxxhash-dev
  libeigen3-dev libjs-chart.js libmuparser-dev libre2-dev libsimdjson-dev nlohmann-json3-dev
  zlib1g-dev
)

die() {
  echo "${0##*/}: $*" >&2
  exit 2
}

# Installs whichever of the given Debian packages are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "${0##*/}: no apt-get here; assuming that the packages in docs/building.md are there" >&2
    return
  fi

  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == *"i "* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo; as root, apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  echo "${0##*/}: installing ${missing[*]}" >&2
  # One broken third-party source fails the update, but need not stop the install.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 ||
    die "could not install ${missing[*]}"
}
