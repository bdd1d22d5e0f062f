"""One rank of a job whose ranks share a GPU."""

import atexit
import functools
import os
import random
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

from bench.pytorch.libraries import parts
from bench.pytorch.plan import Step


@functools.cache
def join() -> None:
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    # NCCL lets ranks share a GPU if they seem to be on different hosts.
    os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    torch.cuda.set_device(0)
    meeting = f"file://{os.environ['RENDEZVOUS']}"
    dist.init_process_group("nccl", meeting, timedelta(seconds=90), size, rank)
    atexit.register(dist.destroy_process_group)


def own_tokens(shapes: random.Random) -> torch.Tensor:
    tokens = parts.random_tokens(dist.get_world_size() * 8, shapes.randint(64, 512))
    return tokens.chunk(dist.get_world_size())[dist.get_rank()].cuda()


def ddp() -> Step:
    join()
    model = torch.nn.parallel.DistributedDataParallel(parts.Model().cuda(), bucket_cap_mb=8)
    optimizer = torch.optim.AdamW(model.parameters())

    def step(shapes: random.Random) -> torch.Tensor:
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(own_tokens(shapes))
        parts.train(optimizer, loss)
        return parts.checksums(model.parameters())

    return step


def fsdp() -> Step:
    join()
    model = parts.Model().cuda()
    for module in (*model.layers, model):
        fully_shard(module, mp_policy=MixedPrecisionPolicy(torch.bfloat16, torch.float32))
    optimizer = torch.optim.AdamW(model.parameters())

    def step(shapes: random.Random) -> torch.Tensor:
        parts.train(optimizer, model(own_tokens(shapes)))
        sums = parts.checksums(each.to_local() for each in model.parameters())
        dist.all_reduce(sums)
        return sums

    return step
