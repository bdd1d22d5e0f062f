load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "analysis",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//tests/report:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//allocator/base",
        "//tools/report/read",
        "@deps//:fmt",
    ],
)
