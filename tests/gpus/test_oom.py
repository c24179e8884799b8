import pytest

from tui_bench.agent.gpus.oom import out_of_memory


@pytest.mark.parametrize(
    "line",
    [
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.",
        "RuntimeError: HIP out of memory. Tried to allocate 20.00 MiB",
        "allocating 9 MiB on device 0: cudaMalloc failed: out of memory",
        "CUDA error: out of memory",
        "ROCm error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate(handle)",
        "RESOURCE_EXHAUSTED; HIP driver error 'hipErrorOutOfMemory' (2): out of memory",
        "INTERNAL; CUDA error 'CUDA_ERROR_OUT_OF_MEMORY' (2): out of memory",
        "iree/base/allocator_libc.c:70: RESOURCE_EXHAUSTED; libc allocator failed the request",
        "error: Insufficient Memory (00000008:kIOGPUCommandBufferCallbackErrorOutOfMemory)",
        "RuntimeError: MPS backend out of memory (MPS allocated: 17.9 GB)",
        "RuntimeError: NPU out of memory. Tried to allocate 1.00 GiB",
        "EL0004: Failed to allocate memory.",
        "mcMalloc returned mcErrorMemoryAllocation",
        "vk::Device::allocateMemory: ErrorOutOfDeviceMemory",
        "alloc_tensor_range: failed to allocate CANN0 buffer of size 8589934592",
        "llama_init_from_model: failed to initialize the context: failed to allocate buffer for kv cache",
        "what():  std::bad_alloc",
    ],
)
def test_finds_the_line(line):
    assert out_of_memory(f"loading\n\x1b[31m{line}\x1b[0m\r\nAborted\n") == line


@pytest.mark.parametrize(
    "line",
    [
        "The capital was out of memory for most who lived there.",
        "test_out_of_memory PASSED",
        "ggml_cuda_host_malloc: failed to allocate 512.00 MiB of pinned memory: out of memory",
        "cudaMallocHost of pinned memory failed: out of memory",
        "WARNING: if you see CUDA out of memory, lower the batch size",
        "RESOURCE_EXHAUSTED: quota exceeded",
        "CUDA error: an illegal memory access was encountered",
    ],
)
def test_other_failures_are_not_it(line):
    assert out_of_memory(line) is None


def test_a_huge_line_is_cut_around_the_message():
    found = out_of_memory("x" * 100_000 + " CUDA out of memory " + "y" * 100_000)
    assert "CUDA out of memory" in found
    assert (found[0], found[-1]) == ("…", "…")
    assert len(found) <= 162


def test_pytorchs_advice_is_left_in_the_log():
    facts = (
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 200.00 GiB. "
        "GPU 0 has a total capacity of 139.80 GiB of which 139.19 GiB is free."
    )
    assert out_of_memory(facts + " Including non-PyTorch memory, and so on." * 9) == f"{facts} Including…"
