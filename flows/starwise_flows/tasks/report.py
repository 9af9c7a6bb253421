"""The report stage: one self-contained HTML page. It and its figures also go to MLflow."""

from starwise.core import progress
from starwise.reporting.nightly import render_report
from starwise.reporting.run_results import RunResults
from starwise.warehouse.model_files import ModelFiles
from starwise_flows import tracking
from starwise_flows.context import RunContext


def write_report(build: RunContext) -> None:
    """Write `report.html` and `figures/*.svg` to the run's models directory, and log them."""
    with progress.track_step("Writing the report"), tracking.open_parent_run(build) as run:
        with build.connect() as connection:
            page, charts = render_report(
                RunResults(connection, build.dataset, build.run_id, build.tables, build.models)
            )
        files = ModelFiles(build.models)
        files.report.write_text(page, encoding="utf-8")
        run.log_file(files.report)
        files.figures.mkdir(exist_ok=True)
        for chart in charts:
            chart_path = files.figures / f"{chart.name}.svg"
            chart_path.write_text(chart.svg, encoding="utf-8")
            run.log_file(chart_path, "figures")
