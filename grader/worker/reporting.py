"""The pytest plugin that keeps a test's exception, and spares pytest the work of formatting it."""

import pytest

ERROR = pytest.StashKey[BaseException]()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> pytest.TestReport:
    if call.excinfo:
        item.stash.setdefault(ERROR, call.excinfo.value)
    outcome = "failed" if call.excinfo else "passed"
    return pytest.TestReport(item.nodeid, ("", 0, ""), {}, outcome, None, call.when)  # type: ignore[arg-type]
