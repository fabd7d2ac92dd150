"""Storage for torch.distributed.checkpoint, as spec/state.md describes."""
