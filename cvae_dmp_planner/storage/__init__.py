"""Atomic writes, the safetensors container, caches, locks and installed resources."""
