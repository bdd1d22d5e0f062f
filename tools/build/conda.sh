# shellcheck shell=bash
# Installs the environments in conda/ under the user's cache folder.

die() {
  printf 'tarn: %s\n' "$*" >&2
  exit 1
}

conda_spec() {
  echo "$(dirname "${BASH_SOURCE[0]}")/conda/$1.txt"
}

# Prints the folder of environment $1. The name holds the hash of the package list, so a changed
# pin gets a new folder and checkouts of different commits can share the cache.
conda_prefix() {
  local hash
  hash=$(sha256sum <"$(conda_spec "$1")")
  realpath -m "${TARN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tarn}/$1-${hash:0:8}"
}

conda_installed() {
  [[ -e $(conda_prefix "$1")/.complete ]]
}

# Installs environment $1 unless it is there. Safe to interrupt and to run concurrently.
conda_install() {
  conda_installed "$1" && return
  local client prefix
  client=$(type -P micromamba || type -P mamba || type -P conda) ||
    die "no micromamba, mamba or conda on PATH. Install one and run this again:" \
      "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  prefix=$(conda_prefix "$1")
  mkdir -p "$(dirname "$prefix")"
  (
    flock 9
    conda_installed "$1" && exit
    echo "tarn: installing $1 from conda-forge in $prefix" >&2
    rm -rf "$prefix"
    "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      --file "$(conda_spec "$1")" >&2 </dev/null || die "$client could not install $1"
    touch "$prefix/.complete"
  ) 9>"$prefix.lock"
}
