load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:cuda.bzl", "cuda_library")
load("//tools/build:joined.bzl", "joined")

package(default_visibility = ["//bench:__pkg__"])

cc_library(
    name = "headers",
    hdrs = [
        "check.h",
        "peers.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        "//allocator/base",
        "//bench/harness",
        "@cuda//:cudart",
    ],
)

cuda_library(
    name = "gpu",
    srcs = ["gpu.cu"],
    hdrs = ["gpu.h"],
    deps = [":headers"],
)

cuda_library(
    name = "cub_peer",
    srcs = ["cub_peer.cu"],
    visibility = ["//visibility:private"],
    deps = [":headers"],
)

cc_library(
    name = "peers",
    srcs = joined(
        name = "peers",
        srcs = [
            "plugin_peer.cc",
            "runtime_peers.cc",
            "tarn_peer.cc",
        ],
    ),
    hdrs = ["peers.h"],
    linkopts = ["-ldl"],
    deps = [
        ":cub_peer",
        ":headers",
        "//allocator:tarn",
    ],
)
