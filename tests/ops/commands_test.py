"""`tarn train`, `tarn infer`, the demo and the example, as their users run them."""

import json
import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

FASHION_MNIST = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def run(*arguments, program="tools/demo/tarn-ops", **variables):
    command = [program, *map(str, arguments)]
    env = os.environ | variables
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def succeed(*arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def accuracy(output):
    return float(re.search(r"Test accuracy: ([\d.]+)%", output)[1])


def losses(output):
    return [float(loss) for loss in re.findall(r"loss ([\d.]+)", output)]


def write_bars(folder, side=28, classes=4):
    """Writes a data set in which the label is the place of a bright bar."""
    for split, count in [("train", 256), ("t10k", 37)]:
        labels = bytes(i % classes for i in range(count))
        rows = (255 * (row // 4 == label + 1) for label in labels for row in range(side))
        pixels = b"".join(bytes([value]) * side for value in rows)
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(
            struct.pack(">2I", 2049, count) + labels
        )
        header = struct.pack(">4I", 2051, count, side, side)
        (folder / f"{split}-images-idx3-ubyte").write_bytes(header + pixels)
    return folder


def write_zeros(file, shapes):
    header, size = {}, 0
    for name, count in shapes.items():
        header[name] = {"dtype": "F32", "shape": [count], "data_offsets": [size, size + 4 * count]}
        size += 4 * count
    text = json.dumps(header).encode()
    file.write_bytes(struct.pack("<Q", len(text)) + text + bytes(size))
    return file


def assert_refused(message, *arguments):
    result = run(*arguments, CUDA_VISIBLE_DEVICES="")
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--precision int8", "int8 not in {fp32,tf32,fp16,bf16}"),
        ("--batch 0", "--batch: 0 is not a number from 1"),
        ("--batch 200000", "--batch: the tensors of lenet hold at most 186413 images"),
        ("--lr nan", "--lr: nan is not a number"),
        ("--epochs 3", "--epochs requires --data"),
        ("--workspace-limit much", "--workspace-limit"),
        ("--profile a,limit=1", "--profile: the name cannot contain"),
        ("--save missing/weights", "missing/weights"),
        ("--save missing%r/weights%r", "missing0/weights0"),
        ("--load missing", "missing"),
        ("--data missing", "missing"),
        ("--ranks 2 --comm topk --precision fp16", "use bf16"),
        ("--ranks 2 --comm topk --top-fraction 0", "--top-fraction: it must be over 0"),
    ],
)
def test_bad_flags_are_refused_before_any_work(flags, message):
    assert_refused(message, "train", "--model", "lenet", *flags.split())


def test_data_and_weights_that_do_not_fit_are_refused(tmp_path):
    lenet = ["--model", "lenet", "--data", write_bars(tmp_path)]
    assert_refused("takes 300 images, and the training set has 256", "train", *lenet, "--batch=300")
    weights = write_zeros(tmp_path / "weights", {"fc.bias": 3})
    assert_refused("it has 3 classes, but", "infer", *lenet, "--load", weights)
    write_zeros(weights, {"fc.bias": 4})
    assert_refused("it lacks the model's 'conv1.weight'", "infer", *lenet, "--load", weights)
    assert_refused("would overwrite", "infer", *lenet, "--load", weights, "--output", weights)
    assert_refused("would overwrite", "train", *lenet, "--load", weights, "--profile", weights)
    write_bars(tmp_path, side=8)
    assert_refused("lenet: it cannot take images of 8x8", "train", *lenet)


def test_without_a_gpu_it_says_so_and_keeps_the_old_weights(tmp_path):
    old = tmp_path / "weights"
    old.write_text("old")
    result = run("train", "--model", "lenet", "--save", old, CUDA_VISIBLE_DEVICES="")
    assert result.returncode == 1
    assert result.stderr.startswith("tarn train: no GPU can be used")
    assert old.read_text() == "old"


@pytest.mark.gpu
@pytest.mark.parametrize(
    "flags",
    [
        "--precision fp32 --allocator cuda",
        "--precision fp16 --allocator async --schedule cosine",
        "--precision bf16 --compute tf32 --layout nchw --autotune",
    ],
)
def test_what_training_saves_classifies_as_well(tmp_path, flags):
    lenet = ["--model", "lenet", "--data", write_bars(tmp_path)]
    weights, logits = tmp_path / "weights", tmp_path / "logits"
    assert accuracy(succeed("train", *lenet, "--save", weights, *flags.split())) == 100
    output = succeed("infer", *lenet, "--load", weights, "--output", logits, "--layout", "nhwc")
    assert "100.00% of 37 images" in output
    assert b'"shape":[37,4]' in logits.read_bytes()


@pytest.mark.gpu
def test_a_run_that_diverges_fails_and_keeps_the_old_weights(tmp_path):
    old = tmp_path / "weights"
    old.write_text("old")
    result = run("train", "--model", "lenet", "--lr", "1e6", "--save", old)
    assert result.returncode == 1
    assert "try a lower --lr" in result.stderr
    assert old.read_text() == "old"


@pytest.mark.gpu
def test_lenet_learns_fashion_mnist():
    if not FASHION_MNIST.exists():
        pytest.skip("Install Debian's dataset-fashion-mnist, or set FASHION_MNIST to its folder.")
    output = succeed("train", "--model", "lenet", "--data", FASHION_MNIST)
    print(output)
    assert accuracy(output) >= 88


@pytest.mark.gpu
@pytest.mark.parametrize(("model", "precision"), [("resnet50", "tf32"), ("googlenet", "fp16")])
def test_warm_steps_learn_with_no_new_memory_and_no_wait_for_the_device(tmp_path, model, precision):
    profile = tmp_path / "run.tarn"
    flags = ["--model", model, "--precision", precision, "--batch=16", "--steps=30", "--lr=0.002"]
    # CUPTI sees the synchronisations of cuDNN and cuBLAS too.
    output = succeed("train", *flags, "--profile", profile, TARN_OPTIONS="kernels=on")
    assert losses(output)[-1] < losses(output)[0] / 2
    assert "took 0 new pages" in output

    warm = ["--steps=6-29", "--format=json", "--by=name"]
    report = json.loads(succeed("report", profile, *warm, program="tools/tarn"))
    assert report["pool_work"] == []
    assert {wait["waits_for"] for wait in report["host_waits"]} == {"event"}
    first = next(op for op in report["ops"] if re.match(r"conv1.*/convolution$", op["name"]))
    assert (first["storage"], first["compute"]) == (precision.replace("tf", "fp"), precision)
    assert re.match(r"(implicit GEMM|GEMM or direct|Winograd|FFT) \(eng\d", first["algorithm"])


@pytest.mark.gpu
def test_the_demo_gets_its_answers_right():
    assert "cudaMallocAsync" in succeed("demo")


@pytest.mark.gpu
def test_the_custom_kernel_is_timed_among_the_ops():
    total, *ops = succeed(program="examples/custom_kernel/custom_kernel").splitlines()
    assert total == f"total {4 * 4 + 60 * 6}"
    assert {"clamp", "convolution", "sum"} <= {line.split()[0] for line in ops}
