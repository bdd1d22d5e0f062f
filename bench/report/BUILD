exports_files(
    ["writer.py"],
    visibility = ["//tests/report:__pkg__"],
)
