load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "model_test",
    size = "medium",
    srcs = [
        "actor.cc",
        "actor.h",
        "model_test.cc",
    ],
    deps = [
        "//tests/support/world",
        "@deps//:gtest_main",
    ],
)
