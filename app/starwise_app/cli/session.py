"""Access to the results, dataset and profile that a command names."""

import gc
from typing import TYPE_CHECKING

import starwise
from starwise.core.home import Home
from starwise_app.cli.output import print_message

if TYPE_CHECKING:
    from starwise.profiles.dataset import PublishedDataset
    from starwise.profiles.service import ProfileService
    from starwise.profiles.store import Profile
    from starwise.results import Results


def open_results() -> Results:
    """Return the default home's results, which stay open for the rest of the command."""
    # A catalog is many small tuples without cycles; garbage collection would double its load time.
    gc.set_threshold(1_000_000)
    return starwise.open(keep_open=True)


def open_dataset(name: str) -> PublishedDataset:
    """Return the published dataset `name`, and print a notice if its data are simulated."""
    dataset = open_results().get_dataset(name)
    if dataset.info.is_simulated:
        print_message(f"{dataset.label}:")
    return dataset


def open_profile(name: str, create: bool = False) -> Profile:
    """Return the profile `name`. Without `create`, an unknown name raises `InputError`."""
    from starwise.profiles.store import Profile

    return (Profile.from_name if create else Profile.find_existing)(Home.locate(), name)


def open_profile_service(dataset: str, profile: str, create: bool = False) -> ProfileService:
    """Return the service of `profile` in `dataset`. `create` is as in `open_profile`."""
    from starwise.profiles.service import ProfileService

    return ProfileService(open_dataset(dataset), open_profile(profile, create))
