#!/usr/bin/env bash
# Usage: exports_test.sh NM LIBTARN HEADER...
# libtarn.so exports its API and nothing else, and loads on a machine that has no CUDA library.
set -euo pipefail

exported=$("$1" --dynamic --defined-only "$2" | awk '$2 != "A" { print $3 }')
# Bazel names the toolchain's nm, but not the objdump beside it.
needed=$("${1%nm}objdump" --private-headers "$2" | awk '$1 == "NEEDED" { print $2 }')

fail() {
  echo "$1" >&2
  exit 1
}

declared=$(grep -ohP '^TARN_API [^(]*\K\btarn\w+(?=\()' "${@:3}") || fail "Nothing is declared."
if grep -vxF "$exported" <<<"$declared"; then
  fail "These functions are declared, and are not exported."
fi
grep -q '^libc\.so' <<<"$needed" || fail "Could not read the libraries that $2 needs."
if grep -v '^tarn[A-Z]' <<<"$exported"; then
  fail "These symbols are exported, and are not part of the API."
fi
if grep -E '^lib(cu|nv|nccl)' <<<"$needed"; then
  fail "These CUDA libraries are needed at load time."
fi
