filegroup(
    name = "live",
    srcs = glob(["*.py"]),
    visibility = ["//bench:__pkg__"],
)
