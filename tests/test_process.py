"""The library as part of a process: Ctrl-C, forking, and the memory that inputs take."""

import os
import signal
import subprocess
import sys
import textwrap
import time

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and forks")

SOLVES = {
    "barycenter": "prwb.barycenter([x, y], support=20_000, dim=8, reg=0.5)",
    "distance": "prwb.distance(x, y, dim=8, reg=0.5)",
    "exact": "prwb.distance(x[:20_000], y[:20_000], dim=None, reg=0)",
    "pairwise": "prwb.pairwise_distances(np.split(x, 1000))",
    "cluster": "prwb.DistributionKMeans(range(20, 60)).fit(np.split(x, 4000))",
}


def start(code):
    code = "import os, numpy as np, prwb\n" + textwrap.dedent(code)
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)


def output(code):
    with start(code) as child:
        try:
            text = child.communicate(timeout=300)[0]
        finally:
            child.kill()
    assert child.returncode == 0
    return text


def cpu_seconds(pid):
    with open(f"/proc/{pid}/stat") as file:
        fields = file.read().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("solve", SOLVES)
def test_ctrl_c_stops_a_large_solve_within_a_second(solve):
    """The second is one of processor time, so that a busy machine does not fail the test."""
    code = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.environ["RAYON_NUM_THREADS"] = "1"
        x, y = np.random.default_rng(0).standard_normal((2, 200_000, 10))
        {"prwb.DistributionKMeans" * (solve == "cluster")}
        try:
            print("ready", flush=True)
            {SOLVES[solve]}
        except KeyboardInterrupt:
            print("stopped", flush=True)
        os._exit(0)
    """
    with start(code) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            began = cpu_seconds(child.pid)
            while child.poll() is None and (pressed := cpu_seconds(child.pid)) < began + 0.7:
                time.sleep(0.02)
            child.send_signal(signal.SIGINT)
            # Until it is waited for, the child's times can be read even after its end.
            while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                assert cpu_seconds(child.pid) < pressed + 1
                time.sleep(0.02)
            assert child.stdout.readline() == "stopped\n"
        finally:
            child.kill()


def test_a_forked_child_works_after_use_in_the_parent():
    code = """
        import signal
        clouds = list(np.random.default_rng(0).standard_normal((6, 50, 4)))
        def work():
            model = prwb.DistributionKMeans(2).fit(clouds)
            cost = prwb.barycenter(clouds, support=5, reg=1.0, threads=2).cost
            return cost, prwb.pairwise_distances(clouds).sum(), model.cost_
        before = work()
        if (child := os.fork()) == 0:
            signal.alarm(120)
            os._exit(int(work() != before))
        print(os.waitpid(child, 0)[1], work() == before)
    """
    assert output(code) == "0 True\n"


@pytest.mark.parametrize(
    "make",
    [
        "np.empty(shape, np.float32)",
        "np.empty(shape, np.float64, order='F')",
        "np.memmap(path, np.float32, 'w+', shape=shape)",
    ],
)
def test_large_inputs_are_not_copied(make, tmp_path, monkeypatch):
    # The allocator returns freed memory after a delay, which would make the peak depend on timing.
    monkeypatch.setenv("MIMALLOC_PURGE_DELAY", "0")
    code = f"""
        import re, warnings
        warnings.simplefilter("ignore", prwb.ConvergenceWarning)
        def peak():
            return 1024 * int(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0])
        path, shape = {str(tmp_path / "points")!r}, (100_000, 400)
        x, rng = {make}, np.random.default_rng(0)
        for rows in np.split(x, 200):
            rows[:] = rng.random(rows.shape, np.float32)
        y = 2 * np.array(x[:500])
        before = peak()
        prwb.barycenter([x, y], support=10, standardize=True, max_iter=3, n_init=1, threads=2)
        prwb.distance(x, y, max_iter=3, n_init=1, threads=2)
        print((peak() - before) / x.nbytes)
    """
    assert float(output(code)) < 0.5


def hidden(folder):
    return [name for name in os.listdir(folder) if name.startswith(".")]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_leaves_no_hidden_files_for_long(tmp_path, stop):
    def command(*arguments):
        return [sys.executable, "-m", "prwb", *map(str, arguments), "--out", str(out)]

    out, clouds = tmp_path / "out", tmp_path / "clouds.npy"
    out.mkdir()
    (out / ".own").write_text("mine")
    # Its table of means takes long enough to write that the signal comes in the middle.
    np.save(clouds, np.random.default_rng(0).random((5000, 1, 1000), np.float32))
    with subprocess.Popen(command("inspect", clouds), stdout=subprocess.DEVNULL) as child:
        while child.poll() is None and not list(out.glob(".prwb-*/0")):
            time.sleep(0.002)
        child.send_signal(stop)
    assert child.returncode == -stop
    if stop == signal.SIGKILL:
        assert len(hidden(out)) == 2
        np.save(clouds, np.ones(3))
        subprocess.run(command("inspect", clouds), check=True, capture_output=True)
    assert hidden(out) == [".own"]
