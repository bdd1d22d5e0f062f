"""Programs about regions."""

import pytest
from support import WORDS, cupy, filled, program

import tarn


@program()
def a_region_comes_back_with_its_graph():
    stream = cupy.cuda.Stream(non_blocking=True)
    with stream:
        with tarn.region("weights"):
            source = filled(3)
        source * 2 + 1  # Loads the kernels.
        stream.synchronize()
        with tarn.region("graph", keep=False):
            stream.begin_capture()
            result = source * 2 + 1
            with pytest.raises(tarn.Error, match="captur"):
                tarn.pause("weights")
            graph = stream.end_capture()
    tarn.pause()
    assert tarn.stats().host_copy_bytes == source.nbytes
    assert tarn.stats(region="graph").paused_bytes >= 2 * result.nbytes
    assert cupy.get_default_memory_pool().used_bytes() == 0
    rivals = [filled(-1) for _ in range(8)]
    tarn.resume()
    graph.launch(stream)
    stream.synchronize()
    assert result.get().sum() == 7 * WORDS
    assert all((rival.get() == -1).all() for rival in rivals)
