load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "serve",
    srcs = joined(
        name = "serve",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//preload/hooks:__pkg__"],
    deps = [
        "//allocator/api:headers",
        "//allocator/api:interposer_header",
        "//allocator/base",
        "//allocator/pool",  # Only for the parser of TARN_OPTIONS.
        "//preload/counters",
        "//preload/driver",
    ],
)
