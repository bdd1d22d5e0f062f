exports_files([
    "env.sh",
    "run_gpu_tests",
    "write_bundle.py",
])
