import jax
import pandas as pd
import pytest

from jaxufl.cli.main import main

FOUR_DEVICES = {"JAX_NUM_CPU_DEVICES": "4"}


def test_four_devices_give_one_devices_scores(start, finish, digits_file, tmp_path):
    sweep = ["-m", "jaxufl", "sweep", f"--data={digits_file}", "--methods=pca,dae,kmeans,sae_nn", "--ks=8:20:4"]
    sweep += ["--set=epochs=8", "--set=tune_epochs=8", "--set=hidden=32", "--classifier=ridge", "--c=10"]
    sweep += ["--repeats=2", "--n_labeled=200"]
    finish(start(*sweep, "--out=one"))
    finish(start(*sweep, "--out=four", **FOUR_DEVICES))
    one, four = (
        pd.read_csv(tmp_path / out / "results.csv").filter(regex="^(method|k|repeat|.*accuracy)$")
        for out in ("one", "four")
    )
    pd.testing.assert_frame_equal(one, four, atol=0.012)
    assert '"n_devices": 4' in (tmp_path / "four/summary.json").read_text()


@pytest.mark.skipif(jax.default_backend() == "cpu", reason="It needs an accelerator.")
@pytest.mark.parametrize("flags", ["--methods=pca,dae,rbm,gmm,elm,fda_sae_nn", "--methods=kmeans,omp --patch=4"])
def test_an_accelerator_gives_the_cpus_scores(start, finish, digits_file, tmp_path, flags):
    sweep = ["sweep", f"--data={tmp_path / digits_file}", *flags.split(), "--ks=48", "--classifier=linear_svm"]
    sweep += ["--repeats=1", "--precision=float32"]
    on_cpu = start("-m", "jaxufl", *sweep, "--out=cpu")
    main([*sweep, f"--out={tmp_path / 'accelerator'}"])
    finish(on_cpu)
    cpu, accelerator = (pd.read_csv(tmp_path / out / "results.csv")["val_score"] for out in ("cpu", "accelerator"))
    pd.testing.assert_series_equal(cpu, accelerator, atol=0.012)


SPY = """
import sys, jax, numpy as np, jaxufl
from jaxufl.compute import devices
from jaxufl.engine.graph import fit_alone
from jaxufl.steps import program
from jaxufl.models import batched

def spy(module, name):
    jitted = getattr(module, name)
    def spied(*arguments, **keywords):
        result = jitted(*arguments, **keywords)
        for platform in ("cuda", "tpu"):
            assert "@main" in jitted.trace(*arguments, **keywords).lower(lowering_platforms=(platform,)).as_text()
        shards = jax.tree.leaves(result)[0].addressable_shards
        sys.stdout.write(f"{name} { {shard.device.id: len(shard.data) for shard in shards} }\\n")
        return result
    setattr(module, name, spied)

spy(batched, "fit_batch"), spy(program, "run")
x = np.random.default_rng(0).normal(size=(256, 6, 6, 1))
layers = [jaxufl.PatchFeatures(k, patch=3, n_patches=500) for k in range(2, 9)]
fitted, _ = fit_alone([layer.to_step().with_k(layer.n_components) for layer in layers], x)[-1]
print("fitted")
features = fitted.transform(x)[:]
with devices.using(devices.dealt(4)[2]):
    np.testing.assert_allclose(layers[-1].fit_transform(x[:256])[:9], features[:9], atol=1e-3)
"""


def test_k_and_rows_are_split_over_the_devices_in_use(start, finish):
    lines = finish(start("-c", SPY, **FOUR_DEVICES)).splitlines()
    end = lines.index("fitted")
    assert lines[end - 1 : end + 2 : 2] == ["fit_batch {0: 2, 1: 2, 2: 2, 3: 2}", "run {0: 64, 1: 64, 2: 64, 3: 64}"]
    assert set(lines[end + 2 :]) == {"fit_batch {2: 1}", "run {2: 512}"}
