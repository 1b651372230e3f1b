import psutil
import pytest

from spectrisk import memory
from spectrisk.memory import require_memory

MB = 10**6
V2 = "", "memory.max", "memory.current", "inactive_file"
V1 = "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"


@pytest.fixture
def contain(tmp_path, monkeypatch):
    """Put the process in the group pod/job of a made-up tree, and limit one of its folders."""

    def contain(version, folder, limit):
        controller, limit_file, usage_file, cache = version
        (tmp_path / "cgroup").write_text(f"7:cpu,cpuacct:/\n4:{controller}:/pod/job\n")
        (group := tmp_path / controller / folder).mkdir(parents=True, exist_ok=True)
        (group / limit_file).write_text(f"{limit}\n")
        (group / usage_file).write_text(f"{70 * MB}\n")
        (group / "memory.stat").write_text(f"anon 5\n{cache} {20 * MB}\n")

    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    return contain


@pytest.mark.parametrize("version", [V2, V1])
@pytest.mark.parametrize("folder", ["pod/job", "pod", ""])
def test_a_containers_limit_counts_and_its_idle_cache_is_free(contain, version, folder):
    contain(version, folder, 100 * MB)
    require_memory(49 * MB, "A fit", "Use less")
    with pytest.raises(MemoryError, match=r"A fit takes 0.06 GB, but only 0.05 GB .* Use less\."):
        require_memory(60 * MB, "A fit", "Use less")


@pytest.mark.parametrize("has_cgroups", [False, True])
def test_without_a_limit_the_machine_decides(contain, has_cgroups):
    if has_cgroups:
        contain(V2, "pod/job", "max")
    require_memory(60 * MB, "A fit", "Use less")
    with pytest.raises(MemoryError):
        require_memory(1e18, "A fit", "Use less")


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="needs Linux")
def test_a_limit_on_the_address_space_counts(monkeypatch):
    limit = psutil.Process().memory_info().vms + 500 * MB
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (limit, limit))
    require_memory(100 * MB, "A fit", "Use less")
    with pytest.raises(MemoryError):
        require_memory(600 * MB, "A fit", "Use less")
