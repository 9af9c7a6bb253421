"""The processes around the flow: worker, servers, scheduler and maintenance commands."""
