#!/usr/bin/env bash
# Runs Python for Bazel targets: the one bazelw installed, or the system's under plain Bazel.
exec "${TARN_PYTHON:-python3}" -B "$@"
