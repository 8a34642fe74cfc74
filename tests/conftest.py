import compileall
import gc
import json
import os
import shutil
import signal
from pathlib import Path

import chromium
import pytest
from lab import Lab

SOURCE = Path(__file__).parents[1] / "src" / "socratic"
# A run is only its script's experiments, unless the test asks for `closing_review` or `baseline`.
ONLY_THE_SCRIPT = {"SOCRATIC_CLOSING_REVIEW": "false", "SOCRATIC_BASELINE": "false"}


def pytest_configure(config):
    # A shell starts a background job with Ctrl-C ignored, and every child would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The tables are small and every core has a worker, so more threads would only spin.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ.update(ONLY_THE_SCRIPT)
    if not hasattr(config, "workerinput"):
        # Where bytecode is not written, each process that a test starts would compile the source.
        for folder in (SOURCE, *filter(Path.is_symlink, SOURCE.iterdir())):
            compileall.compile_dir(folder.resolve(), quiet=2)


def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests spend seconds waiting."""
    return os.cpu_count() + 1


def pytest_collection_finish():
    """Keep the garbage collector from walking the imported libraries again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture
def tmp_path(tmp_path, request):
    """A passing test's subfolders go at once, or a later session would wait to delete them all.

    The folder itself stays, since pytest would use its name again and the product caches by path.
    """
    failures = request.session.testsfailed
    yield tmp_path
    if request.session.testsfailed == failures:
        for folder in filter(Path.is_dir, tmp_path.iterdir()):
            shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """No test sees the developer's settings, keys or `.env`, or writes in the checkout."""
    for name in os.environ.keys() - ONLY_THE_SCRIPT:
        if name.startswith(
            ("SOCRATIC_", "LANGSMITH_", "LANGCHAIN_", "OPENAI_", "ANTHROPIC_", "WOLFRAM_")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "xdg"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def workers_in_threads(monkeypatch):
    """Spare each worker a second of imports, in a test that stops none of them."""
    from socratic.experiments.search.worker import work

    def run(launcher, request):
        work(json.loads(json.dumps(request)))

    monkeypatch.setattr("socratic.experiments.launch.local.Local.run", run)


@pytest.fixture(scope="module")
def browser():
    with chromium.launch() as browser:
        yield browser
