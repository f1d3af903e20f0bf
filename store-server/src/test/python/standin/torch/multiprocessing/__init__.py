from .spawn import start_processes  # noqa: F401
