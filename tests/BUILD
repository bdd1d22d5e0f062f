filegroup(
    name = "gpu_tests",
    testonly = True,
    srcs = [
        "//tests/api:gpu_tests",
        "//tests/driver:cuda_driver_test",
        "//tests/gpu:pool_gpu_test",
        "//tests/gpu:process_test",
        "//tests/manual:samples_test",
        "//tests/ops:gpu_tests",
        "//tests/ops/comm:gpu_tests",
        "//tests/preload:run_gpu_test",
        "//tests/profile:profiler_gpu_test",
        "//tests/python:gpu_tests",
        "//tests/report:faults_test",
        "//tests/tools:replay_gpu_test",
    ],
    visibility = ["//:__pkg__"],
)
