# shellcheck shell=bash
# Answers what this machine already has. Needs die() from conda.sh.

# Succeeds if version $1 is $2 or later.
version_at_least() {
  printf '%s\n' "$2" "$1" | sort --version-sort --check=quiet
}

check_platform() {
  local platform libc
  platform=$(uname -sm)
  [[ $platform == "Linux x86_64" ]] || die "Linux on x86-64 is required; this is $platform."
  libc=$(getconf GNU_LIBC_VERSION 2>/dev/null) || die "glibc 2.28 or later is required."
  version_at_least "${libc#glibc }" 2.28 || die "glibc 2.28 or later is required; this is $libc."
}

# A machine with no driver passes: everything builds there, and GPU tests skip.
check_driver() {
  local driver
  [[ ${TARN_ALLOW_OLD_DRIVER:-} == 1 ]] && return
  driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null) || return 0
  driver=${driver%%$'\n'*}
  version_at_least "$driver" 580 ||
    die "the demo, benchmarks and GPU tests use CUDA 13, which needs NVIDIA driver 580 or later;" \
      "this machine has $driver. libtarn.so itself needs 555. Update the driver, or set" \
      "TARN_ALLOW_OLD_DRIVER=1 to build anyway."
}

# GCC 12 has the C++20 that Tarn uses, and 15 is the last that nvcc 13.1 accepts.
has_system_gcc() {
  local version
  version=$(g++ -dumpversion 2>/dev/null) && ((${version%%.*} >= 12 && ${version%%.*} <= 15))
}

# Prints where the system's toolkit would be. cuda_repository.bzl looks in the same order.
system_cuda_home() {
  local nvcc
  if nvcc=$(type -P nvcc); then
    dirname "$(dirname "$(realpath "$nvcc")")"
  else
    echo /usr/local/cuda
  fi
}

# Prints the major version of the toolkit in $1, or nothing.
cuda_major() {
  { "$1/bin/nvcc" --version 2>/dev/null || true; } | sed -n 's/.*release \([0-9]*\)\..*/\1/p'
}

# Succeeds if any of the paths exists.
any_exists() {
  local path
  for path; do
    [[ -e $path ]] && return
  done
  return 1
}

# Prints the first of the prefixes $3... that holds both header $1 and library $2.
prefix_with() {
  local prefix
  for prefix in "${@:3}"; do
    if any_exists "$prefix"/{targets/x86_64-linux/include,include,include/x86_64-linux-gnu}/"$1" &&
      any_exists "$prefix"/{targets/x86_64-linux/lib,lib64,lib,lib/x86_64-linux-gnu}/"lib$2.so"; then
      echo "$prefix"
      return
    fi
  done
  return 1
}
