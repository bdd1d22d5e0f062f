load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "counters",
    srcs = ["counters.cc"],
    hdrs = ["counters.h"],
    visibility = ["//preload:__subpackages__"],
)
