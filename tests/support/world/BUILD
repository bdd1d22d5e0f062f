load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "world",
    testonly = True,
    srcs = joined(
        name = "world",
        srcs = [
            "step_log.cc",
            "world.cc",
        ],
    ),
    hdrs = [
        "marks.h",
        "step_log.h",
        "world.h",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//allocator/base",
        "//allocator/driver/sim",
        "//allocator/pool",
        "//tests/support:printers",
        "@deps//:gtest",
    ],
)
