filegroup(
    name = "overflow",
    srcs = glob(["*.py"]),
    visibility = ["//bench:__pkg__"],
)
