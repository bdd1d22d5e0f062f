load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "core_test",
    size = "small",
    srcs = glob(["*.cc"]),
    deps = [
        "//allocator/base",
        "//allocator/heap",
        "//allocator/pool",
        "//tests/support:printers",
        "@deps//:gtest_main",
    ],
)
