load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

cc_library(
    name = "worker",
    hdrs = ["worker.h"],
    deps = ["@deps//:benchmark"],
)

cc_binary(
    name = "compare",
    srcs = ["compare.cc"],
    deps = [
        ":worker",
        "//bench/gpu",
        "//bench/gpu:peers",
        "//bench/harness",
        "@deps//:benchmark",
    ],
)

cc_binary(
    name = "growth",
    srcs = ["growth.cc"],
    deps = [
        "//allocator/driver/sim",
        "//allocator/pool",
        "@deps//:fmt",
    ],
)

cc_binary(
    name = "profiler",
    srcs = ["profiler.cc"],
    deps = [
        "//allocator:tarn",
        "//allocator/profile/format",
        "//bench/gpu",
        "@deps//:fmt",
    ],
)

cc_binary(
    name = "scaling",
    srcs = ["scaling.cc"],
    deps = [
        ":worker",
        "//bench/harness:workload",
        "@deps//:benchmark",
        "@deps//:fmt",
    ],
)

filegroup(
    name = "runner",
    srcs = glob(["runner/*.py"]),
    visibility = ["//tests/bench:__subpackages__"],
)

filegroup(
    name = "bundled",
    srcs = [
        "cupy_arrays.py",
        "python_buffers.py",
        "run",
        ":compare",
        ":profiler",
        ":runner",
        ":scaling",
        "//bench/harness:peer.h",
        "//bench/live",
        "//bench/overflow",
        "//bench/pause",
        "//bench/preload",
        "//bench/preload:too_large",
        "//bench/pytorch",
        "//bench/rmm",
        "//bench/torch",
        "//bench/traces",
        "//bench/training",
    ],
    visibility = ["//:__pkg__"],
)
