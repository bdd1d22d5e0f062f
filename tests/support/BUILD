load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "gpu",
    testonly = True,
    srcs = ["gpu.cc"],
    hdrs = ["gpu.h"],
    linkopts = ["-ldl"],
    visibility = ["//tests:__subpackages__"],
    deps = ["@deps//:gtest"],
)

cc_library(
    name = "printers",
    testonly = True,
    hdrs = ["printers.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//allocator/base",
        "@deps//:gtest",
    ],
)

cc_library(
    name = "child",
    testonly = True,
    hdrs = ["child.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["@deps//:gtest"],
)
