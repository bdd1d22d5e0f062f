load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools/build:joined.bzl", "joined")

cc_test(
    name = "model_test",
    size = "medium",
    srcs = joined(
        name = "model",  # A name that ends in _test would leave this long run unoptimised.
        srcs = [
            "actor.cc",
            "actor.h",
            "graph_maker.cc",
            "graph_maker.h",
            "model_test.cc",
            "sleeper.cc",
            "sleeper.h",
            "stage.h",
        ],
    ),
    deps = [
        "//tests/support/world",
        "@deps//:gtest_main",
    ],
)
