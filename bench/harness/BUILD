load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

package(default_visibility = [
    "//bench:__subpackages__",
    "//tests/bench:__pkg__",
])

exports_files(["peer.h"])

cc_library(
    name = "workload",
    srcs = ["workload.cc"],
    hdrs = ["workload.h"],
    deps = [
        "//allocator/base",
        "//tools/trace",
    ],
)

cc_library(
    name = "harness",
    srcs = joined(
        name = "harness",
        srcs = [
            "call_measures.cc",
            "kernel_measures.cc",
            "measures.cc",
            "memory_watch.h",
            "server.cc",
            "trial.cc",
        ],
    ),
    hdrs = [
        "call_measures.h",
        "device.h",
        "kernel_measures.h",
        "measures.h",
        "peer.h",
        "server.h",
        "trial.h",
    ],
    deps = [
        ":workload",
        "//allocator/base",
        "@cuda//:headers",
    ],
)
