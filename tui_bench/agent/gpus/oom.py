"""Recognises the messages with which runtimes run out of memory."""

from __future__ import annotations

import re

from tui_bench.core.text import excerpt, plain

_QUOTED = 160  # characters: PyTorch has given its figures by then, and goes on to advice
# Narrow on purpose: a job's log can hold a model's own prose, and a match makes a sweep skip cells.
_MESSAGES = (
    # CUDA, HIP and MACA, and PyTorch on any backend
    r"\b(?:CUDA|HIP|ROCm|MACA|MUSA|NPU|XPU|MPS backend)(?: error| failure| runtime error)?:? out of memory",
    r"(?:cuda|hip|mc)\w*Malloc\w*\b.{0,80}\bout of memory",
    r"\b(?:cuda|hip|mc|maca)Error(?:MemoryAllocation|OutOfMemory)\b",
    r"\b(?:CUDA|HIP)_ERROR_OUT_OF_MEMORY\b|\bHSA_STATUS_ERROR_OUT_OF_RESOURCES\b",
    r"\b(?:CU|HIP)(?:BLAS|DNN|FFT|SPARSE|SOLVER)_(?:STATUS_)?ALLOC_FAILED\b",
    r"\bOutOfMemoryError:",
    # Metal, MLX and Vulkan
    r"kIOGPUCommandBufferCallbackErrorOutOfMemory|MTLCommandBufferErrorOutOfMemory",
    r"\[metal::malloc\] (?:Attempting|Unable) to allocate",
    r"ErrorOutOfDeviceMemory|VK_ERROR_OUT_OF_DEVICE_MEMORY",
    # Ascend
    r"\bACL_ERROR_(?:RT_MEMORY_ALLOCATION|BAD_ALLOC)\b|\bEL0004\b|(?i:error code(?: is|:)? 207001)\b",
    r"(?i:rtMalloc\w*\b.{0,80}\bout of memory)",
    # llama.cpp
    r"\bfailed to allocate (?:\S+ )?buffer(?: of size|, size| for (?:kv|rs) cache)",
    r"\bfailed to allocate compute (?:\w+ )?buffers|\bunable to allocate \S+ buffer",
    r"\binsufficient memory \(attempted to allocate",
    # IREE, XLA and TensorFlow, whose status also stands for full queues and tables
    r"RESOURCE_EXHAUSTED[;:].{0,200}(?i:out of memory|failed to allocate|allocat\w+ (?:request )?failed)",
    r"\bOOM when allocating\b",
    # The host's own memory
    r"std::bad_alloc|^MemoryError(?::|$)|DefaultCPUAllocator: (?:can't allocate|not enough) memory",
)


def out_of_memory(log_tail: str) -> str | None:
    """The first line that tells of running out of memory. Ask only about a job that failed."""
    pattern = re.compile("|".join(_MESSAGES))
    for line in plain(log_tail).splitlines():
        match = pattern.search(line)
        # A runtime that only warns, as llama.cpp does about pinned memory, has another way to go on.
        if match and not re.search(r"(?i)\bwarn(?:ing)?\b|pinned memory", line[: match.end() + 40]):
            start = max(0, min(match.start(), match.end() + 40 - _QUOTED)) if len(line) > _QUOTED else 0
            return "…" * bool(start) + excerpt(line[start:].strip(), _QUOTED)
    return None
