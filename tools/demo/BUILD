load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//tools/build:joined.bzl", "joined")

# Needs no GPU, cuBLAS or cuDNN.
cc_library(
    name = "report",
    srcs = joined(
        name = "report",
        srcs = [
            "report.cc",
            "verdict.cc",
        ],
    ),
    hdrs = [
        "report.h",
        "verdict.h",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//allocator:tarn",
        "//allocator/base",
        "@deps//:fmt",
    ],
)

cc_library(
    name = "workload",
    srcs = joined(
        name = "workload",
        srcs = [
            "problem.cc",
            "regression.cc",
            "workload.cc",
        ],
    ),
    hdrs = [
        "problem.h",
        "regression.h",
        "workload.h",
    ],
    deps = ["//ops"],
)

cc_library(
    name = "demo",
    srcs = joined(
        name = "demo",
        srcs = [
            "comparison.cc",
            "comparison.h",
            "demo.cc",
            "meter.cc",
            "meter.h",
        ],
    ),
    hdrs = ["demo.h"],
    deps = [
        ":report",
        ":workload",
        "//allocator:tarn",
        "//allocator/base",
        "//ops/core",
        "@deps//:fmt",
    ],
)

cc_binary(
    name = "tarn-ops",
    srcs = ["main.cc"],
    copts = ["-O1"],  # CLI11 is slow to optimise.
    linkopts = ["-Wl,-rpath,$$ORIGIN/../../lib"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":demo",
        "//tools/train",
        "//tools/train:flags",
        "@deps//:cli11",
    ],
)
