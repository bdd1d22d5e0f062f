filegroup(
    name = "pytorch",
    srcs = glob(["**/*.py"]),
    visibility = [
        "//bench:__pkg__",
        "//tests/bench/pytorch:__pkg__",
    ],
)
