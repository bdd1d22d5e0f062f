load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "top",
    srcs = joined(
        name = "top",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//tools/cli:__pkg__"],
    deps = [
        "//allocator/base",
        "//allocator/live/files",
        "//tools/report/table",
        "@deps//:fmt",
    ],
)
