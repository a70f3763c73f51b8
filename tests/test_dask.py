"""Clouds on a real cluster of worker processes give the results of one process."""

import gc
import os
import pickle
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest

import problems
import prwb

distributed = pytest.importorskip("distributed")

import dask  # noqa: E402
import dask.bag  # noqa: E402
import dask.dataframe  # noqa: E402

from prwb.dask import distribute  # noqa: E402

CLOUDS = problems.planted(6, 60, 5, 2)[0]
SHAPES = problems.shapes(8, 60, 4)[0]
QUICK = {"support": 8, "reg": 2.0, "tol": 1e-3, "n_init": 1}


def local_cluster(workers, **options):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        **options,
    )


@pytest.fixture(scope="module")
def client():
    # Otherwise a worker is given up for good if it is down again 15 seconds after a test killed it.
    patient = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with patient, local_cluster(2) as cluster, distributed.Client(cluster) as client:
        yield client


def bag(clouds, partitions=3):
    return dask.bag.from_sequence(clouds, npartitions=partitions)


def assert_same_barycenter(found, expected):
    assert found.cost == pytest.approx(expected.cost, rel=1e-6)
    np.testing.assert_allclose(found.support, expected.support, atol=1e-4)
    np.testing.assert_allclose(found.basis, expected.basis, atol=1e-4)


@pytest.mark.parametrize(
    "options", [QUICK, {"support": CLOUDS[0][:10], "reg": 2.0, "standardize": True}]
)
def test_barycenter_matches(client, options):
    found, expected = prwb.barycenter(bag(CLOUDS), **options), prwb.barycenter(CLOUDS, **options)
    assert_same_barycenter(found, expected)
    np.testing.assert_allclose(found.plan(4), expected.plan(4), atol=1e-6)
    assert pickle.loads(pickle.dumps(found)).cost == found.cost


def test_trimming_matches(client):
    options = QUICK | {"trim": 0.1, "whiten": True}
    found, expected = prwb.barycenter(bag(CLOUDS), **options), prwb.barycenter(CLOUDS, **options)
    assert_same_barycenter(found, expected)
    np.testing.assert_allclose(np.hstack(found.left_out), np.hstack(expected.left_out), atol=1e-4)
    matrices = [prwb.pairwise_distances(each, dim=None, trim=0.1) for each in (bag(CLOUDS), CLOUDS)]
    np.testing.assert_allclose(*matrices, rtol=1e-9)


def test_equal_clouds_are_their_own_barycenter(client):
    assert prwb.barycenter(distribute([CLOUDS[0]] * 3)).cost == 0


@pytest.mark.parametrize("kind", ["bag", "futures", "delayed", "each", "local"])
def test_every_kind_of_input_gives_the_same_distances(client, kind):
    parts = [CLOUDS[:1], [], CLOUDS[1:]]
    source = {
        "bag": lambda: bag(CLOUDS),
        "futures": lambda: client.map(list, parts),
        "delayed": lambda: [dask.delayed(list)(part) for part in parts],
        "each": lambda: client.scatter(CLOUDS),
        "local": lambda: distribute(CLOUDS),
    }[kind]()
    expected = prwb.pairwise_distances(CLOUDS)
    np.testing.assert_allclose(prwb.pairwise_distances(source), expected, rtol=1e-6)


def test_clustering_matches_and_predicts(client):
    expected, held = prwb.DistributionKMeans(4).fit(SHAPES), distribute(SHAPES)
    found = prwb.DistributionKMeans(4).fit(held)
    np.testing.assert_array_equal(found.labels_, expected.labels_)
    assert found.cost_ == pytest.approx(expected.cost_, rel=1e-9)
    np.testing.assert_array_equal(found.predict(bag(SHAPES)), expected.labels_)
    np.testing.assert_allclose(found.transform(held), expected.transform(SHAPES), rtol=1e-6)


def test_documents_keep_their_gaps_and_vocabulary(client):
    texts = [*problems.topics(60, 2)[0], ""]
    documents = prwb.TextVectorizer().fit_transform(texts)
    found = prwb.DistributionKMeans(2).fit(distribute(documents))
    np.testing.assert_array_equal(found.labels_, prwb.DistributionKMeans(2).fit(documents).labels_)
    assert found.labels_[-1] == -1
    np.testing.assert_array_equal(found.predict(texts), found.labels_)


def test_frames_are_matched_by_name_and_split_by_group(client):
    frames = [pd.DataFrame(cloud, columns=list("abcde")) for cloud in CLOUDS]
    expected = prwb.pairwise_distances(frames, dim=None)
    turned = frames[:3] + [frame[list("edcba")] for frame in frames[3:]]
    found = prwb.pairwise_distances([dask.delayed(frame) for frame in turned], dim=None)
    np.testing.assert_allclose(found, expected)

    table = pd.concat([frame.assign(id=i) for i, frame in enumerate(frames)], ignore_index=True)
    whole, cut = (dask.dataframe.from_pandas(table, chunksize=size) for size in (120, 100))
    np.testing.assert_allclose(prwb.pairwise_distances(whole, dim=None, group="id"), expected)
    with pytest.raises(ValueError, match="group '1' spans several partitions"):
        distribute(cut, group="id")


def test_only_summaries_travel(client):
    clouds = problems.planted(4, 20_000, 30, 2)[0]
    held = distribute(clouds)

    def copies():
        return client.run(lambda dask_worker: dask_worker.state.transfer_incoming_count_total)

    before = copies()
    prwb.barycenter(held, **QUICK)
    assert copies() == before
    # The start fetches two stand-ins of a twelfth of the points each.
    size, (rounds, sent, received) = sum(cloud.nbytes for cloud in clouds), held.traffic
    # The search and the atoms' spread fetch at most 12,000 and 16,000, whatever the size.
    fixed = 28_000 * clouds[0][0].nbytes
    assert 0 < sent + received < size / 5 + fixed

    prwb.barycenter(held, **QUICK, solver="rbcd")
    more = np.subtract(held.traffic, (rounds, sent, received))
    assert more[0] > 0 and (more[1] + more[2] - fixed) / more[0] < size / 500


def test_bad_input_is_named(client):
    with pytest.raises(ValueError, match="partition 1: cloud 0: row 0, column 0 .* is NaN"):
        distribute(bag([CLOUDS[0], CLOUDS[1] * np.nan], 2))
    with pytest.raises(ValueError, match="cloud 1 has dimension 2"):
        prwb.barycenter(bag([CLOUDS[0], CLOUDS[1][:, :2]], 2))
    with pytest.raises(ValueError, match="reg=0 is not supported for clouds on workers"):
        prwb.barycenter(bag(CLOUDS), reg=0)
    with pytest.raises(ZeroDivisionError):
        prwb.barycenter([dask.delayed(divmod)(1, 0)])


def when(condition, action):
    """Runs `action` on a thread, once `condition()` holds."""

    def wait():
        deadline = time.monotonic() + 120
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.005)
        action()

    thread = threading.Thread(target=wait)
    thread.start()
    return thread


@pytest.mark.parametrize("source", [bag, list])
def test_killing_a_worker_changes_nothing(client, source):
    client.wait_for_workers(2)
    held, killed_at = distribute(source(CLOUDS)), []
    [[address, *_]] = client.who_has(held._parts.futures[:1]).values()
    victim = client.run(os.getpid)[address]

    def kill():
        os.kill(victim, signal.SIGKILL)
        killed_at.append(held.traffic.rounds)

    killer = when(lambda: held.traffic.rounds >= 8, kill)
    found = prwb.barycenter(held, **QUICK)
    killer.join()
    assert killed_at[0] < held.traffic.rounds - 1
    assert_same_barycenter(found, prwb.barycenter(CLOUDS, **QUICK))


def test_ctrl_c_stops_the_client_and_the_workers(client):
    client.wait_for_workers(2)
    held = distribute(problems.planted(400, 600, 5, 2)[0])

    def busy():
        return sum(client.run(lambda dask_worker: dask_worker.state.executing_count).values())

    # The first round fetches a block, and the second would take many minutes.
    presser = when(
        lambda: held.traffic.rounds and busy(), lambda: os.kill(os.getpid(), signal.SIGINT)
    )
    with pytest.raises(KeyboardInterrupt):
        prwb.pairwise_distances(held)
    presser.join()
    when(lambda: not busy(), lambda: None).join()
    assert not busy()
    assert prwb.pairwise_distances(distribute(CLOUDS)).shape == (6, 6)


def test_tests_vectors_predictors_and_scores_leave_the_clouds_on_the_workers(client):
    rng, groups = np.random.default_rng(0), np.arange(8) % 2
    clouds = [rng.normal(size=(100_000 + i, 3)) * [1, 1 + g, 1] for i, g in enumerate(groups)]
    remote = distribute(clouds)
    found, expected = (prwb.compare(each, groups, dim=1) for each in (remote, clouds))
    assert (found.p_value, found.differing_columns) == (expected.p_value, ["x2"])
    assert found.cost == pytest.approx(expected.cost)
    assert remote.traffic.received < sum(x.nbytes for x in clouds) / 4
    there, here = (prwb.DistributionClassifier(cells=8).fit(x, groups) for x in (remote, clouds))
    np.testing.assert_allclose(there.predict_proba(remote), here.predict_proba(clouds))
    reference, before = prwb.barycenter([x[:100] for x in clouds], **QUICK), remote.traffic.received
    np.testing.assert_allclose(reference.score(remote).p_values, reference.score(clouds).p_values)
    assert remote.traffic.received - before < 100_000


def lose_every_worker(client):
    client.wait_for_workers(2)
    workers = client.run(os.getpid)
    for pid in workers.values():
        os.kill(pid, signal.SIGKILL)
    when(lambda: workers.keys().isdisjoint(client.nthreads()), lambda: None).join()
    client.wait_for_workers(2)


def test_a_partition_that_comes_back_in_another_order_is_refused(client, tmp_path):
    table = pd.DataFrame(np.vstack(CLOUDS)).assign(g=np.repeat(list("abcdef"), 60))
    table.to_pickle(path := tmp_path / "table")
    held = distribute([dask.delayed(pd.read_pickle)(path)], group="g")
    table[::-1].to_pickle(path)
    lose_every_worker(client)
    with pytest.raises(RuntimeError, match="partition 0 was computed again .* order changed"):
        prwb.pairwise_distances(held, dim=None)


def test_a_shuffle_on_disk_gives_the_right_answer_or_an_error(client, tmp_path):
    def load(rows):
        # A shuffle keeps the rows in the order in which they arrive.
        time.sleep(1 if (tmp_path / "again").exists() == (rows.index[0] == 0) else 0)
        return rows

    names = np.random.default_rng(0).integers(32, size=3200)
    frame = dask.dataframe.from_pandas(pd.DataFrame({"g": names, "x": names * 1.0}), npartitions=2)
    frame = frame.map_partitions(load, meta=frame._meta)
    held = distribute(frame.shuffle(on="g", npartitions=2, shuffle_method="disk"), group="g")
    places = np.array(held.names, float)
    (tmp_path / "again").touch()
    lose_every_worker(client)
    try:
        found = prwb.pairwise_distances(held, dim=None)
    except RuntimeError as error:
        assert "was computed again" in str(error)
    else:
        np.testing.assert_allclose(found, np.abs(places - places[:, None]))


def test_local_clouds_pass_over_a_paused_worker(client):
    def set_pause(dask_worker, fraction):
        dask_worker.memory_manager.memory_pause_fraction = fraction

    def running():
        return len(client.cluster.scheduler.running)

    client.wait_for_workers(2)
    paused = sorted(client.nthreads())[:1]
    client.run(set_pause, fraction=1e-9, workers=paused)
    try:
        when(lambda: running() == 1, lambda: None).join()
        assert running() == 1
        found = prwb.pairwise_distances(distribute(CLOUDS))
    finally:
        client.run(set_pause, fraction=0.8, workers=paused)
    np.testing.assert_allclose(found, prwb.pairwise_distances(CLOUDS), rtol=1e-6)


def test_local_clouds_make_a_cluster_scale_from_zero():
    with local_cluster(0) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        found = prwb.pairwise_distances(distribute(CLOUDS, client=client))
    np.testing.assert_allclose(found, prwb.pairwise_distances(CLOUDS), rtol=1e-6)


@pytest.mark.parametrize("kind", ["local", "frames in two orders"])
def test_workers_hold_the_points_once_and_only_until_they_are_dropped(client, kind):
    clouds = problems.planted(4, 20_000, 5, 2)[0]
    size = sum(cloud.nbytes for cloud in clouds)
    if kind != "local":
        orders = ["abcde", "abcde", "edcba", "edcba"]
        clouds = [dask.delayed(pd.DataFrame)(x, columns=list(o)) for x, o in zip(clouds, orders)]

    def settles(low, high):
        def is_within():
            held = client.run(lambda dask_worker: dask_worker.state.nbytes)
            return low <= sum(held.values()) / size < high

        when(is_within, lambda: None).join()
        return is_within()

    gc.collect()
    assert settles(0, 0.1)
    gc.disable()
    try:
        held = distribute(clouds)
        results = prwb.barycenter(held, **QUICK), prwb.DistributionKMeans(2).fit(held)
        assert settles(1, 1.1)
        del held, results
        assert settles(0, 0.1)
    finally:
        gc.enable()


def test_maps_and_the_distribution_come_from_the_workers(client):
    found, expected = (prwb.barycenter(each, **QUICK) for each in (distribute(CLOUDS), CLOUDS))
    np.testing.assert_allclose(found.covariance, expected.covariance, atol=1e-3)
    moved = expected.transport(CLOUDS[1], 1)
    np.testing.assert_allclose(found.transport(CLOUDS[1], 1), moved, atol=1e-3)
