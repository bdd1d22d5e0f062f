load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "cli",
    srcs = joined(
        name = "cli",
        srcs = glob([
            "*.cc",
            "*.h",
        ]),
    ),
    # CLI11 is slow to optimise, and the commands do their work in other targets.
    copts = ["-O1"],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//allocator/base",
        "//allocator/base/output",
        "//allocator/driver/cuda",
        "//allocator/pool",
        "//preload/launch",
        "//tools/cli/top",
        "//tools/replay",
        "//tools/replay:report",
        "//tools/replay:summary",
        "//tools/report/document",
        "//tools/report/export",
        "//tools/report/page",
        "//tools/report/table",
        "@deps//:cli11",
        "@deps//:fmt",
    ],
)
