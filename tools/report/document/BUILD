load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "document",
    srcs = joined(
        name = "document",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//tests/report:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//tools/report/analysis",
        "//tools/report/read",
        "//tools/report/table",
        "@deps//:fmt",
    ],
)
