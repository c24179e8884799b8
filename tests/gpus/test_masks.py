import pytest

from tui_bench.agent.gpus.masks import mask, numbering, sets_own_mask, visible
from tui_bench.agent.gpus.reading import Device

CUDA, ROCR, HIP = "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"
SLURM = {"SLURM_JOB_ID": "7"}


def host(vendor):
    has_uuid = vendor in ("nvidia", "amd")
    return [Device(n, f"id{n}", vendor, uuid=f"GPU-a{n}ff" if has_uuid else None) for n in range(4)]


@pytest.mark.parametrize(
    ("vendor", "env", "indexes"),
    [
        ("nvidia", {}, [0, 1, 2, 3]),
        ("nvidia", {CUDA: ""}, []),
        ("nvidia", {CUDA: "NoDevFiles"}, []),
        ("nvidia", {CUDA: "3, 1"}, [3, 1]),
        ("nvidia", {CUDA: "0,2,-1,1"}, [0, 2]),
        ("nvidia", {CUDA: "1,9,2"}, [1]),
        ("nvidia", {CUDA: "1,GPU-a1,2"}, [1]),
        ("nvidia", {CUDA: "GPU-a2,GPU-a1ff"}, [2, 1]),
        ("nvidia", {CUDA: "GPU-a"}, []),
        ("nvidia", {ROCR: "1", HIP: "1"}, [0, 1, 2, 3]),
        ("nvidia", {**SLURM, "SLURM_JOB_GPUS": "1,3"}, [1, 3]),
        ("nvidia", {**SLURM, "SLURM_JOB_GPUS": "4,5,6,7"}, [0, 1, 2, 3]),
        ("nvidia", {**SLURM, "SLURM_JOB_GPUS": "2,3", CUDA: "0,1"}, [0, 1]),
        ("amd", {ROCR: "2,3", HIP: "1"}, [3]),
        ("amd", {ROCR: "1", HIP: "1"}, []),
        ("amd", {CUDA: "2"}, [2]),
        ("amd", {HIP: "1", CUDA: "2"}, [1]),
        ("amd", {ROCR: "GPU-a3ff,0"}, [3, 0]),
        ("amd", {**SLURM, ROCR: "2,3", CUDA: "2,3", "GPU_DEVICE_ORDINAL": "2,3"}, [2, 3]),
        ("ascend", {"ASCEND_RT_VISIBLE_DEVICES": "1,2", CUDA: ""}, [1, 2]),
        ("metax", {"MACA_VISIBLE_DEVICES": "3"}, [3]),
        ("metax", {CUDA: "2"}, [2]),
        ("apple", {CUDA: ""}, [0, 1, 2, 3]),
    ],
)
def test_an_inherited_mask_and_a_lease_inside_it(vendor, env, indexes):
    devices = host(vendor)
    inside = visible(devices, env)
    assert [device.index for device in inside] == indexes
    if inside and vendor != "apple":
        to_set, to_unset = mask(inside[-1:])
        job_env = {name: value for name, value in {**env, **to_set}.items() if name not in to_unset}
        assert visible(devices, job_env) == inside[-1:]


@pytest.mark.parametrize(
    ("vendor", "expected"),
    [
        ("nvidia", ({CUDA: "GPU-a2ff,GPU-a3ff"}, [])),
        ("amd", ({ROCR: "GPU-a2ff,GPU-a3ff"}, [HIP, CUDA, "GPU_DEVICE_ORDINAL"])),
        ("ascend", ({"ASCEND_RT_VISIBLE_DEVICES": "2,3"}, [])),
        ("metax", ({"MACA_VISIBLE_DEVICES": "2,3", CUDA: "2,3"}, [])),
        ("apple", ({}, [])),
    ],
)
def test_each_vendors_mask(vendor, expected):
    assert mask(host(vendor)[:1:-1]) == expected


def test_a_profiles_mask_counts_only_where_it_is_obeyed():
    assert sets_own_mask({ROCR: ""})
    assert sets_own_mask({CUDA: "0"}, "amd")
    assert not sets_own_mask({ROCR: "0"}, "nvidia")
    assert not sets_own_mask({"OMP_NUM_THREADS": "1"})


def test_a_job_that_picks_by_number_counts_as_we_do():
    assert numbering(host("nvidia"), {}) == {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    assert (
        numbering(host("nvidia"), {"CUDA_DEVICE_ORDER": "FASTEST_FIRST"}) == numbering(host("amd"), {}) == {}
    )
