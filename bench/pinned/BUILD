load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "pinned",
    srcs = ["pinned.cc"],
    visibility = ["//bench:__pkg__"],
    deps = [
        "//allocator:tarn",
        "@cuda//:cudart",
        "@deps//:benchmark",
    ],
)
