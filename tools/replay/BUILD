load("@rules_cc//cc:defs.bzl", "cc_library")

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
    srcs = [
        "replay.cc",
        "replayer.cc",
    ],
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
    srcs = [
        "json_report.cc",
        "text_report.cc",
    ],
    hdrs = ["report.h"],
    deps = [
        ":summary",
        "//allocator/base",
        "@deps//:fmt",
        "@deps//:json",
    ],
)
