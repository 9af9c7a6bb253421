"""The nightly report: a summary of findings, and every section that the run has results for."""

from datetime import UTC, datetime

from starwise import warehouse
from starwise.evaluation.held_out import DAMPED_MEAN, PLAIN_MEAN
from starwise.ranking import subset_ranking
from starwise.reporting import item_sections, model_sections
from starwise.reporting.page import Chart, format_probability, render_page
from starwise.reporting.run_results import RunResults

_SECTION_BUILDERS = (
    item_sections.build_top_items_section,
    item_sections.build_drift_section,
    item_sections.build_mean_rating_section,
    item_sections.build_divisive_section,
    item_sections.build_site_ranks_section,
    model_sections.build_comparison_section,
    model_sections.build_diagnostics_section,
    model_sections.build_evaluation_section,
    model_sections.build_embedding_section,
    model_sections.build_omissions_section,
)


def render_report(run: RunResults) -> tuple[str, list[Chart]]:
    """Return the report's HTML, and the charts in it."""
    sections = [section for build in _SECTION_BUILDERS if (section := build(run))]
    title = f"Ranks of {warehouse.read_dataset_label(run.connection, run.dataset)}"
    charts = [block for section in sections for block in section.blocks if isinstance(block, Chart)]
    return render_page(title, _format_subtitle(run), _list_findings(run), sections), charts


def _format_subtitle(run: RunResults) -> str:
    scale = run.model.classes_
    return (
        f"{run.items['n_ratings'].sum():,} ratings of {len(run.items):,} items by "
        f"{len(run.model.user_ids_):,} users, on {len(scale)} levels from {scale[0]:g} to "
        f"{scale[-1]:g}. Starwise, {datetime.now(UTC):%Y-%m-%d}, run {run.run_id}."
    )


def _list_findings(run: RunResults) -> list[str]:
    first = run.items.iloc[0]
    leader = f"{first.title} ranks first, with an expected rating of {first.expected_rating:.2f}."
    if len(run.items) > 1:
        second = run.items.iloc[1]
        lead = subset_ranking.compute_win_probability(
            run.models_directory, first.item_index, second.item_index
        )
        leader += f" The probability that it beats {second.title} is {format_probability(lead)}."
    findings = [leader]
    if not (quality := run.read_table("ranking_quality")).empty:
        accuracy = quality.set_index("ranking")["pair_accuracy"]
        findings.append(
            f"The {run.selection.structure} ranking orders {accuracy[run.selection.structure]:.1%} "
            f"of users' held-out pairs correctly, against {accuracy[PLAIN_MEAN]:.1%} for the "
            f"plain mean and {accuracy[DAMPED_MEAN]:.1%} for a damped mean."
        )
    if not (tested := run.read_table("rank_moves")).empty:
        findings.append(item_sections.summarize_drift(tested))
    convergence = run.model.convergence_
    findings.append(
        f"The fit converged: its largest global R-hat is {convergence.max_r_hat:.3f}, with at "
        f"least {convergence.min_ess:,.0f} effective draws."
    )
    return findings
