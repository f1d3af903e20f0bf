"""Which programs count on PyTorch's error for a port that is taken."""

import pytest
from _muster_hook.probes.handlers import carries_on_after_error


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("except RuntimeError: port += 1", True),
        ("except: pass", True),
        ("except (OSError, dist.DistNetworkError): continue", True),
        ("except Exception as e:\n  if 'in use' in str(e): continue\n  raise", True),
        ("except Exception: log(); raise", False),
        ("except Exception: sys.exit(1)", False),
        ("except KeyboardInterrupt: save()", False),
        ("finally: clean()", False),
    ],
)
def test_only_a_handler_that_carries_on_counts(rest, expected):
    source = f"for port in ports:\n try: init()\n {rest}\ninit()"
    assert carries_on_after_error(source, 2) is expected
    assert not carries_on_after_error(source, source.count("\n") + 1)


def test_a_handler_of_every_error_counts_only_if_it_tries_again():
    assert not carries_on_after_error("try: train()\nexcept Exception as error: report(error)", 1)
    assert carries_on_after_error("try: train(29500)\nexcept Exception: train(port=29501)", 1)
