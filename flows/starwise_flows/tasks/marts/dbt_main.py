"""The program that runs dbt's command line, isolated from the user's own dbt configuration."""

import gc
import os
from pathlib import Path


def main() -> None:
    """Run dbt with the arguments of this process."""
    # A DBT_ variable sets a flag, and dbt loads the first .env above its working directory.
    for name in [name for name in os.environ if name.startswith("DBT_")]:
        del os.environ[name]
    os.environ["PYTHON_DOTENV_DISABLED"] = "1"
    # dbt reads and writes ~/.dbt. HOME changes only now, after Python has found ~/.local.
    os.environ["HOME"] = str(Path.cwd())
    # dbt frees few objects, so collections, including the one at exit, would only cost time.
    gc.disable()
    from dbt.cli.main import cli

    try:
        cli()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
