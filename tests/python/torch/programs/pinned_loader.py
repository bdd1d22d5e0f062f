"""Copies batches of many sizes on a stream that lags far behind the loader."""

import torch
from torch.utils.data import DataLoader, Dataset

COUNT = 48
values = torch.arange(COUNT).pin_memory()
inherited = [torch.ones(1 << 20).pin_memory()]


class Batches(Dataset):
    def __len__(self):
        return COUNT

    def __getitem__(self, index):
        inherited.clear()  # A forked worker drops its copy of a pinned tensor.
        return torch.full((1 + index * 7919 % 100_000,), int(values[index]))


copies = []
loader = DataLoader(
    Batches(), batch_size=None, num_workers=2, pin_memory=True, multiprocessing_context="fork"
)
with torch.cuda.stream(torch.cuda.Stream()):
    for batch in loader:
        assert batch.is_pinned()
        torch.cuda._sleep(20_000_000)
        copies.append(batch.cuda(non_blocking=True))
torch.cuda.synchronize()
assert [copy.unique().tolist() for copy in copies] == [[index] for index in range(COUNT)]
assert inherited[0].eq(1).all()
print(torch.cuda.get_allocator_backend())
