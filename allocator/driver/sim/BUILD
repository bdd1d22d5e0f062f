load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "sim",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
    deps = [
        "//allocator/base",
        "//allocator/driver",
        "//allocator/driver:pass_on",
        "@deps//:fmt",
    ],
)
