"""Moves the activations that autograd has saved to the host while a device is short of memory.

The backend calls `entry` from inside allocations, and never before the first shortage. There,
`offloader` gathers facts, asks `plan` and `forecast`, and has each `activation` move through a
`device`. None of those needs PyTorch. `graphs` finds PyTorch's saved tensors, `saved` takes them
over, and `cuda` and `entry` supply the real device.
"""
