"""The home that version 0.1.0 wrote, unpacked for one test."""

import json
import shutil
import tarfile
from pathlib import Path

from tests.flows.harness import PipelineHarness

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "home-v1.tar.xz"


class ReleasedHome(PipelineHarness):
    """Its runs are, oldest first: superseded, current and rolled back."""

    def __init__(self, directory, **environment):
        super().__init__(directory, **environment)
        shutil.rmtree(self.home.root)
        with tarfile.open(ARCHIVE) as archive:
            archive.extractall(directory)
        settings = self.home.settings.read_text()
        self.home.settings.write_text(settings.replace("/srv/starwise-v1", str(directory)))
        self.ratings_file = directory / "source" / "ratings.csv"
        self.lines = self.ratings_file.read_text().splitlines()[1:]
        self.recorded_commands = json.loads((directory / "expected.json").read_text())

    def get_statuses(self):
        return dict(self.sql("select run_id, status from results.runs order by finished_at"))

    def recover(self):
        """Run the start-up recovery alone, and return what it printed."""
        return self.cli("run", "no-such-dataset", exit_code=2).stderr
