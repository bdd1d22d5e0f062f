# shellcheck shell=bash
# Installs the environments in conda/ and pip/ under the user's cache folder.

die() {
  printf 'tarn: %s\n' "$*" >&2
  exit 1
}

# Prints the file that has the exact packages of environment $1.
conda_spec() {
  local locks=("${BASH_SOURCE[0]%/*}"/*/"$1.lock")
  echo "${locks[0]}"
}

# Prints the folder of environment $1. The name holds the hash of the lock, so a changed
# pin gets a new folder and checkouts of different commits can share the cache.
conda_prefix() {
  local hash
  hash=$(sha256sum <"$(conda_spec "$1")")
  realpath -m "${TARN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tarn}/$1-${hash:0:8}"
}

conda_installed() {
  [[ -e $(conda_prefix "$1")/.complete ]]
}

# These two fill folder $2 from the lock of environment $1.
create_from_conda() {
  local client
  client=$(type -P micromamba || type -P mamba || type -P conda) ||
    die "no micromamba, mamba or conda on PATH. Install one and run this again:" \
      "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  echo "tarn: installing $1 from conda-forge in $2"
  "$client" create --yes --quiet --prefix "$2" --override-channels --channel conda-forge \
    --file "$(conda_spec "$1")" || die "$client could not install $1"
}

create_from_pip() {
  echo "tarn: installing $1 from PyPI in $2"
  "$(conda_prefix bazel)/bin/python3" -I -m pip install --quiet --no-deps --only-binary=:all: \
    --root-user-action=ignore --target "$2" --requirement "$(conda_spec "$1")" ||
    die "pip could not install $1"
}

# Installs environment $1 unless it is there. Safe to interrupt and to run concurrently.
conda_install() {
  conda_installed "$1" && return
  local prefix
  prefix=$(conda_prefix "$1")
  mkdir -p "$(dirname "$prefix")"
  (
    flock 9
    conda_installed "$1" && exit
    rm -rf "$prefix"
    "create_from_$(basename "$(dirname "$(conda_spec "$1")")")" "$1" "$prefix" >&2 </dev/null
    touch "$prefix/.complete"
  ) 9>"$prefix.lock"
}
