"""Installs Tarn after what the first cells of a notebook may do."""

import torch

import tarn.torch

SIZE = 3 << 20

torch.cuda.get_device_name()
torch.cuda.mem_get_info()
torch.manual_seed(0)
torch.cuda.memory._record_memory_history()
torch.cuda.memory._record_memory_history(None)
torch.cuda.set_per_process_memory_fraction(0.01)
stream = torch.cuda.Stream()
early = torch.ones(SIZE, dtype=torch.uint8, pin_memory=True)
kept = torch.ones(SIZE, dtype=torch.uint8, pin_memory=True)
placeholders = [torch.empty(0, dtype=torch.uint8, device="cuda") for _ in range(2)]

tarn.torch.install()

result = torch.zeros(SIZE, dtype=torch.uint8, device="cuda")
assert tarn.stats().live_bytes == SIZE
total = torch.cuda.get_device_properties().total_memory
assert abs(tarn.stats().limit_bytes - total / 100) < 1 << 20

# The native allocator still hears of copies from its own blocks, which a resize would reuse.
torch.cuda.synchronize()
with torch.cuda.stream(stream):
    torch.cuda._sleep(400_000_000)
    result.copy_(early, non_blocking=True)
address = early.data_ptr()
del early
kept.resize_(SIZE + 1)
assert kept.data_ptr() != address
kept.fill_(2)
stream.synchronize()
assert result.eq(1).all()

# It also hears of the streams that use a tensor which was empty then, and has grown since.
grown = placeholders.pop().resize_(SIZE).fill_(1)
stream.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(stream):
    torch.cuda._sleep(400_000_000)
    result.copy_(grown)
grown.record_stream(stream)
del grown
placeholders.pop().resize_(SIZE).fill_(2)
stream.synchronize()
assert result.eq(1).all()

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    doubled = result * 2
graph.replay()
assert doubled.eq(2).all()
print(torch.cuda.get_allocator_backend())
