"""The hooks, against the stand-in driver."""

import json
import shutil
from pathlib import Path

import pytest

from tests.preload.running import HERE, STAND_IN, TARN, run, scenario, tarn_run
from tests.preload.scenarios import BACKINGS, Scenarios
from tests.preload.snippets import MORE, START, python

PRELOAD = Path("preload/libtarn_preload.so").absolute()
LIBRARY = Path("allocator/libtarn.so").absolute()


class TestOnTheStandIn(Scenarios):
    driver = STAND_IN

    @pytest.mark.parametrize("stream", ["legacy", "per-thread"])
    @pytest.mark.parametrize("route", ["linked", "dlsym", "global", "proc1", "proc2"])
    def test_every_form_is_served_by_every_route(self, route, stream):
        self.check_forms(route, stream)

    @pytest.mark.parametrize("options", ["backing=mapped", "backing=plain", "debug=1"])
    def test_sharing_fails_naming_the_option_in_its_way(self, options):
        refused = {"can be shared": "0", "sharing": "801"}
        under = self.compare(scenario("sharing"), options=options, except_for=refused)
        assert options in under.errors

    def test_separate_blocks_can_be_shared(self):
        under = self.compare(scenario("sharing"), options="backing=separate")
        assert (under.served[0], under.facts["sharing"]) == (2, "0")

    def test_debug_mode_finds_an_overrun(self):
        overrun = "allocate(1000), cuda.cuMemsetD8Async(handle, 0, c_size_t(1001), None)"
        assert "overrun: byte 1000" in python(START + overrun, TARN_OPTIONS="debug=1").errors


class TestOnTwoDevices:
    @pytest.mark.parametrize("options", [f"backing={backing}" for backing in BACKINGS])
    def test_peers(self, options):
        driver = STAND_IN | {"STAND_IN_DEVICES": "2"}
        under = tarn_run(*scenario("peers"), TARN_OPTIONS=options, **driver)
        # That is why mapped pages are not the default.
        refused = {"copying without access": "1"} if options == "backing=mapped" else {}
        assert under.facts == run(*scenario("peers"), **driver).facts | refused
        assert (under.served, under.facts["the free waited for the peer"]) == ((3, 1, 0), "1")


@pytest.mark.parametrize(
    ("code", "variables", "served"),
    [
        pytest.param(
            "allocate(600 * M), free(), allocate(1024); assert allocate(700 * M) == 0",
            {"TARN_OPTIONS": "backing=plain"},
            (3, 0, 0),
            id="a small block does not pin a large plain one",
        ),
        pytest.param(
            "allocate(600 * M), begin_capture(), free(), end_capture()\n"
            "assert (free_mib(), allocate(600 * M)) == (900, 0)",
            {"TARN_OPTIONS": "limit=900MiB"},
            (2, 0, 0),
            id="a block freed in a capture comes back",
        ),
        pytest.param(
            # The stand-in never hands out an address twice.
            "allocate(600 * M); first = handle.value\n"
            "free(), allocate(600 * M); assert handle.value == first\n"
            "assert cuda.cuIpcGetMemHandle(create_string_buffer(64), handle) == free() == 0\n"
            "assert allocate(600 * M) == 0 and handle.value != first",
            {},
            (3, 0, 0),
            id="a block that another process may have open goes back to the driver",
        ),
        pytest.param(
            "begin_capture(), allocate(M), free()\n"
            "assert (cuda.cuMemCreate(byref(handle), c_size_t(1024 * M), (c_int * 8)(), 0),"
            " end_capture()) == (0, 0)",
            {},
            (1, 0, 0),
            id="Tarn starts in a capture and gives up its cache in it",
        ),
        *(
            pytest.param(
                "allocate(500 * M), free(), begin_capture()\n"
                "assert (allocate(600 * M), end_capture()) == (0, 0)",
                {"TARN_OPTIONS": options},
                (2, 0, 0),
                id=f"a block of another size makes way in a capture {options}",
            )
            for options in ("", "limit=900MiB", "backing=plain")
        ),
        pytest.param(
            "allocate(1024 * M), begin_capture(); assert (free(), end_capture()) == (0, 0)",
            {},
            (1, 0, 0),
            id="a free in a capture works on a full device",
        ),
        pytest.param(
            "begin_capture(), cuda.cuDevicePrimaryCtxReset_v2(0), retain(), allocate(M)\n"
            "begin_capture(), cuda.cuDevicePrimaryCtxReset_v2(0), retain(), allocate(M)",
            {},
            (2, 0, 0),
            id="a capture ends with its context",
        ),
        pytest.param(
            "allocate(M), cuda.cuDevicePrimaryCtxReset_v2(0)\n"
            "for _ in range(3):\n"
            "    cuda.cuDevicePrimaryCtxRelease_v2(0)\n"
            "    assert not is_active(0)\n"
            "    retain(), allocate(M)",
            {},
            (4, 0, 0),
            id="the last release ends the context every time",
        ),
        pytest.param(
            "cuda.cuMemAllocHost_v2(byref(handle), c_size_t(4097))\n"
            "assert block_around(handle.value + 4096) == (handle.value, 4097)",
            {},
            (0, 0, 1),
            id="the most padding is not part of a block",
        ),
        pytest.param(
            "allocate(1000); assert CDLL('libtarn.so').tarnFree(handle) == 0\n"
            "assert (block_around(handle.value), free()) == (None, 1)",
            {},
            (1, 0, 0),
            id="a block that Tarn's own call has freed is unknown",
        ),
        pytest.param(
            "allocate(8); tarn = CDLL('libtarn.so')\n"
            "assert tarn.tarnBlockMalloc(byref(handle), c_size_t(8), None, c_uint64(1)) == 0\n"
            "assert (free(), tarn.tarnFree(handle)) == (1, 0)",
            {},
            (1, 0, 0),
            id="another adapter's block is left alone",
        ),
        pytest.param(
            "cuda.cuDeviceGetDefaultMemPool(byref(handle), 0)\n"
            "assert cuda.cuMemPoolSetAccess(handle, (c_int * 3)(1, 1, 3), c_size_t(1)) == 0\n"
            "assert not is_active(1)",
            {"STAND_IN_DEVICES": "2"},
            (0, 0, 0),
            id="access to the default pool starts no context",
        ),
    ],
)
def test_corners(code, variables, served):
    assert python(START + MORE + code, **variables).served == served


@pytest.mark.parametrize(
    ("begin", "version", "arguments", "end"),
    [
        ("cuStreamBeginRecaptureToGraph", 13030, "2, None, None, None", "end_capture()"),
        ("cuStreamBeginCaptureToCig", 13020, "None", "cuda.cuStreamEndCaptureToCig(stream)"),
    ],
)
def test_the_newer_captures_survive_a_free(begin, version, arguments, end):
    code = f"""
found = c_void_p()
cuda.cuGetProcAddress_v2(b"{begin}", byref(found), {version}, c_uint64(0), None)
for begin in (cuda.{begin}, type(cuda.cuInit)(found.value)):
    allocate(M), cuda.cuStreamCreate(byref(stream), 1)
    assert (begin(stream, {arguments}), free(), {end}) == (0, 0, 0)
"""
    assert python(START + MORE + code).served == (2, 0, 0)


@pytest.mark.parametrize("flags", [[], ["--defer-free"]])
def test_blocks_of_ever_changing_sizes_do_not_fill_the_device(flags):
    code = """
for mib in range(2, 62, 2):
    allocate(mib * M), free()
tarn, pool, stats = CDLL("libtarn.so"), c_void_p(), (c_uint64 * 6)()
assert tarn.tarnPoolFind(byref(pool), b"cudaMalloc on device 0") == 0
assert tarn.tarnPoolGetStatsSized(pool, stats, c_size_t(48)) == 0
print("reserved:", stats[5] // M)
"""
    assert 0 < int(python(START + MORE + code, flags=flags).facts["reserved"]) <= 256 + 2 * 60


@pytest.mark.parametrize("code", ["PIC", "PIE"])
def test_a_program_that_reaches_the_driver_through_variables_of_the_same_names(code):
    assert tarn_run(HERE / f"wrangler_user_{code}", **STAND_IN).errors.startswith(
        "tarn: served 2 device allocations"
    )


@pytest.mark.parametrize("mode", ["RTLD_LOCAL", "RTLD_GLOBAL", "RTLD_DEEPBIND"])
def test_a_plugin_with_such_variables(mode):
    load = f"import ctypes, os; plugin = ctypes.CDLL('{HERE}/libwrangler.so', os.{mode})"
    assert python(f"{load}; assert plugin.StartAndAllocate() == 0").served == (1, 0, 0)


def test_a_plugin_that_prefers_its_own_libraries_is_served():
    load = f"import os; plugin = CDLL('{HERE}/liblinked_plugin.so', os.RTLD_DEEPBIND)"
    under = python(f"{START}{load}; allocate(8); assert plugin.Replace(handle) == 0")
    assert (under.served, under.count(r"(\d+) free waited")) == ((2, 0, 0), 1)


def test_a_free_does_not_wait_on_a_context_that_another_thread_is_ending():
    under = tarn_run(*scenario("threads-with-contexts"), **STAND_IN)
    assert under.served == (4000, 0, 0)


def test_a_library_that_loads_the_driver_at_its_first_call():
    python(f"import ctypes; assert ctypes.CDLL('{HERE}/libplugin.so').Initialise() == 0")


def test_a_constructor_may_allocate_while_another_thread_starts_tarn():
    code = f"""
import os, threading
# Looks up what a first allocation needs, which would otherwise wait for the constructor.
cuda.cuCtxSetCurrent(None), allocate(8), retain()
reader, writer = os.pipe()
os.environ["PLUGIN_PIPE"] = str(writer)
loading = threading.Thread(target=CDLL(None).dlopen, args=(b"{HERE}/libplugin.so", os.RTLD_NOW))
loading.start(), os.read(reader, 1)
assert allocate(8) == 0
"""
    under = python(START + MORE + code)
    assert sum(under.served) + under.passed == 2


def test_pages_do_not_move():
    # The stand-in ends the process when a page is mapped twice.
    scatter = """
blocks = [(allocate(64 << 20), handle.value)[1] for _ in range(8)]
for block in blocks[::2]:
    cuda.cuMemFree_v2(c_void_p(block))
assert allocate(256 << 20) == 0
"""
    assert python(START + scatter, TARN_OPTIONS="backing=mapped").served == (9, 0, 0)
    python(START + scatter, TARN_OPTIONS="backing=mapped,moves=on", status=-6)


def test_a_limit_holds_and_a_fatal_shortage_is_explained():
    code = """
free, total = c_size_t(), c_size_t()
allocate(6 << 20), cuda.cuMemGetInfo_v2(byref(free), byref(total))
print("free:", free.value >> 20)
raise SystemExit(allocate(12 << 20))
"""
    under = python(START + code, TARN_OPTIONS="limit=16MiB", status=2)
    assert under.facts == {"free": "10"}
    assert "the pool's limit is 16.00 MiB" in under.errors


def test_a_version_that_the_hooks_do_not_know_is_left_alone():
    code = """
found, answer = c_void_p(), c_int()
cuda.cuGetProcAddress_v2(b"cuMemAllocHost", byref(found), 99000, c_uint64(0), None)
CFUNCTYPE(c_int, c_void_p)(found.value)(byref(answer))
print("answer:", answer.value)
"""
    assert python(START + code).facts == {"answer": "9"}


@pytest.mark.parametrize("order", ["{own}\n{hooked}", "{hooked}\n{own}"])
def test_a_program_that_uses_tarn_itself_shares_one_copy(order):
    own = f"""
import os
try:
    tarn = CDLL("libtarn.so", os.RTLD_NOLOAD)
except OSError:
    tarn = CDLL("{LIBRARY}")
assert tarn.tarnMalloc(byref(handle), c_size_t(1 << 20)) == 0
"""
    copies = """
print("copies:", sum("libtarn.so" in line and " r-xp " in line for line in open("/proc/self/maps")))
"""
    code = START + order.format(own=own, hooked="assert allocate(100) == 0") + copies
    # Tarn's own growth is a cuMemAlloc, which must not be counted.
    under = python(code)
    assert (under.facts, under.served, under.passed) == ({"copies": "1"}, (1, 0, 0), 0)


def test_a_forked_child_goes_to_the_driver():
    code = """
import os
allocate(100)
if os.fork() == 0:
    os._exit(allocate(100))
assert os.wait()[1] == 0
"""
    under = python(START + code)
    assert (under.served, under.passed) == ((1, 0, 0), 1)


def test_a_process_with_no_driver_finds_none_and_loads_nothing_more():
    probe = """
import ctypes
print("found:", hasattr(ctypes.CDLL(None), "cuMemAlloc_v2"))
"""
    assert python(probe).facts == {"found": "False"}
    maps = tarn_run("cat", "/proc/self/maps").output
    assert "libtarn_preload.so" in maps
    assert not [name for name in ("libtarn.so", "libstdc++", "libgcc_s") if name in maps]


def test_an_earlier_interposer_still_sees_the_calls():
    under = tarn_run(
        *scenario("forms", "linked"), LD_PRELOAD=str(HERE / "libinterposer.so"), **STAND_IN
    )
    assert (under.errors.count("interposed"), under.served) == (3, (4, 6, 3))


def test_the_processes_of_a_program_are_added_up():
    # Python closes the descriptors that its children would inherit.
    code = f"import subprocess; [subprocess.run({list(map(str, scenario('exit')))}) for _ in 'ab']"
    assert "served 2 device allocations (2.00 MiB) in 2 processes" in python(code).errors


def test_a_profile_stays_where_it_was_asked_for(tmp_path):
    command = ["sh", "-c", 'cd / && exec "$@"', "sh", *scenario("forms")]
    options = {"TARN_OPTIONS": "profile=overridden.tarn,stacks=4"} | STAND_IN
    tarn_run(*command, flags=["--profile", "my run.tarn"], cwd=tmp_path, **options)
    assert [file.name for file in tmp_path.iterdir()] == ["my run.tarn"]
    report = run(TARN, "report", tmp_path / "my run.tarn", "--format", "json").output
    assert json.loads(report)
    assert "loaded+0x" in report
    assert "libtarn_preload" not in report


@pytest.fixture
def install(tmp_path):
    def copy(folder, *libraries):
        for file, part in [(TARN, "bin"), *((library, "lib") for library in libraries)]:
            (tmp_path / folder / part).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, tmp_path / folder / part)
        return tmp_path / folder / "bin/tarn"

    return copy


@pytest.mark.parametrize("folder", ["plain", "my files", "a:b", "$LIB", "é"])
def test_an_install_tree_works_at_any_path(install, folder):
    tarn = install(folder, PRELOAD, LIBRARY)
    # The inner command must not leave two copies of the hooks.
    under = run(TARN, "run", "--", tarn, "run", "env", *scenario("forms"), **STAND_IN)
    assert under.served == (4, 6, 3)


def test_missing_libraries_are_named(install):
    assert "libtarn_preload.so" in run(install("a"), "run", "true", status=2).errors
    under = run(install("b", PRELOAD), "run", *scenario("exit"), **STAND_IN)
    assert "Tarn did not start: libtarn.so" in under.errors
    assert (under.served, under.passed) == ((0, 0, 0), 2)
