exports_files(
    ["bazelw"],
    visibility = ["//tests/build:__pkg__"],
)
