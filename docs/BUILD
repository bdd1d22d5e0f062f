filegroup(
    name = "pages",
    srcs = glob(["*.md"]),
    visibility = ["//tests/manual:__pkg__"],
)
