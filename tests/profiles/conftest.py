from tests.profiles.fixtures import get_service, home, import_text, results, run_cli  # noqa: F401
