workspace(name = "tarn")

# Bazel 7 would download these. The stand-ins keep the build off the network.
[
    local_repository(
        name = name,
        path = "tools/build/offline/" + name,
    )
    for name in [
        "bazel_skylib",
        "remote_coverage_tools",
        "rules_cc",
        "rules_license",
        "rules_python",
    ]
]

load("//tools/build:cuda_repository.bzl", "cuda_repository")
load("//tools/build:deps_repository.bzl", "deps_repository")

cuda_repository(name = "cuda")

deps_repository(name = "deps")
