load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "headers",
    hdrs = glob(["include/tarn/*"]),
    includes = ["include"],
    visibility = ["//allocator:__subpackages__"],
    deps = ["@cuda//:headers"],
)
