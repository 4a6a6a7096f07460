"""Which tests `make test-quick` leaves out.

What is slow to start refuses a test that is not marked.
"""

import pytest

# A test that uses one of these, directly or through another fixture, needs no mark of its own.
_SLOW_FIXTURES = {
    "browser",
    "builds",
    "built",
    "farm",
    "object_store",
    "postgres",
    "redis_server",
    "usual_engine",
}
_running = []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    _running.append(item)
    try:
        return (yield)
    finally:
        _running.pop()


def only_in_slow_tests(what):
    """Outside a test, as in a benchmark, it does nothing."""
    if _running and not _running[-1].get_closest_marker("slow"):
        pytest.fail(
            f"{what} is too slow for make test-quick. Mark the test with pytest.mark.slow.",
            pytrace=False,
        )
