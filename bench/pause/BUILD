filegroup(
    name = "pause",
    srcs = glob(["*.py"]),
    visibility = ["//bench:__pkg__"],
)
