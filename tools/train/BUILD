load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:joined.bzl", "joined")

package(default_visibility = ["//ops:users"])

# The rules that need no GPU, cuDNN or NCCL.
cc_library(
    name = "rules",
    hdrs = [
        "loss_scale.h",
        "sampler.h",
    ],
    deps = ["//ops:headers"],
)

cc_library(
    name = "train",
    srcs = joined(
        name = "train",
        srcs = glob(["*.cc"]),
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "flags.h",
            "loss_scale.h",
            "sampler.h",
        ],
    ),
    deps = [
        ":rules",
        "//ops",
        "//ops/core",
        "//ops/models",
        "//ops/nn",
        "//tools/train/team",
        "@deps//:fmt",
    ],
)

cc_library(
    name = "flags",
    hdrs = ["flags.h"],
    deps = [
        ":train",
        "//allocator/base",
        "//ops/models",
        "@deps//:cli11",
        "@deps//:fmt",
    ],
)
