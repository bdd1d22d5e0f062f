load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools/build:joined.bzl", "joined")

cc_test(
    name = "scenarios_test",
    size = "medium",
    srcs = joined(
        name = "scenarios_test",
        srcs = [
            "adapters_test.cc",
            "backings_test.cc",
            "calls_test.cc",
            "crowds_test.cc",
            "debug_test.cc",
            "device_waits_test.cc",
            "faults_test.cc",
            "graphs_test.cc",
            "memory_test.cc",
            "neighbours_test.cc",
            "owners_test.cc",
            "passing_test.cc",
            "scenario.h",
            "scopes_test.cc",
            "sharing_test.cc",
            "streams_test.cc",
            "tensors_test.cc",
            "waits_test.cc",
            "whole_blocks_test.cc",
        ],
    ),
    deps = [
        "//tests/support/world",
        "@deps//:gtest_main",
    ],
)

cc_test(
    name = "overflow_test",
    size = "small",
    srcs = joined(
        name = "overflow_test",
        srcs = [
            "overflow_limits_test.cc",
            "overflow_test.cc",
            "overflowing.h",
            "scenario.h",
        ],
    ),
    deps = [
        "//tests/support/world",
        "@deps//:gtest_main",
    ],
)

cc_test(
    name = "pausing_test",
    size = "small",
    srcs = joined(
        name = "pausing_test",
        srcs = [
            "pause_failures_test.cc",
            "pausing.h",
            "pausing_test.cc",
            "scenario.h",
        ],
    ),
    deps = [
        "//tests/support/world",
        "@deps//:gtest_main",
    ],
)
