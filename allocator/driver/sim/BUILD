load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "sim",
    srcs = joined(
        name = "sim",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
    deps = [
        "//allocator/base",
        "//allocator/driver",
        "//allocator/driver:pass_on",
        "@deps//:fmt",
    ],
)
