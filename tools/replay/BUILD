load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

package(default_visibility = [
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

cc_library(
    name = "summary",
    hdrs = ["summary.h"],
    deps = [
        "//allocator/base",
        "//allocator/profile",
        "//tools/trace",
    ],
)

cc_library(
    name = "replay",
    srcs = joined(
        name = "replay",
        srcs = [
            "replay.cc",
            "replayer.cc",
        ],
    ),
    hdrs = [
        "replay.h",
        "replayer.h",
    ],
    deps = [
        ":summary",
        "//allocator/base",
        "//allocator/driver",
        "//allocator/driver/cuda",
        "//allocator/driver/sim",
        "//allocator/pool",
        "//tools/trace",
    ],
)

cc_library(
    name = "report",
    srcs = joined(
        name = "report",
        srcs = [
            "json_report.cc",
            "text_report.cc",
        ],
    ),
    hdrs = ["report.h"],
    deps = [
        ":summary",
        "//allocator/base",
        "@deps//:fmt",
        "@deps//:json",
    ],
)
