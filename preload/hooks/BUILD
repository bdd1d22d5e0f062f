load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "hooks",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//preload:__pkg__"],
    deps = [
        "//preload/counters",
        "//preload/driver",
        "//preload/serve",
    ],
    alwayslink = True,
)
