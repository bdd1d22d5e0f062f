load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "format",
    hdrs = glob(["*.h"]),
    visibility = [
        "//allocator:__subpackages__",
        "//bench:__subpackages__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
)
