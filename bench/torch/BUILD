load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//bench:__subpackages__"])

cc_library(
    name = "interface",
    hdrs = ["plugin.h"],
    deps = ["@cuda//:headers"],
)

# The runner compiles these against the PyTorch that it finds, so the build never needs one.
filegroup(
    name = "sources",
    srcs = [
        "plugin.cc",
        "plugin.h",
    ],
)
