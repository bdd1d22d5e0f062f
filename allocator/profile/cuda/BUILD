load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

cc_library(
    name = "cuda",
    srcs = joined(
        name = "cuda",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    linkstatic = True,  # Or Bazel would also build a file named libcuda.so.
    visibility = ["//allocator/api:__pkg__"],
    deps = [
        "//allocator/api:headers",
        "//allocator/base",
        "//allocator/profile",
        "//allocator/profile/format",
        "@cuda//:headers",
        "@deps//:fmt",
    ],
)
