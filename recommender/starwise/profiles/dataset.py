"""A published dataset with the indexes that find its items by title and external id."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

from starwise.warehouse.catalog_queries import DatasetReader, open_cursor

if TYPE_CHECKING:
    from starwise.profiles.matching import ItemMatcher
    from starwise.profiles.search_index import Item, WarehouseSearchIndex


class PublishedDataset(DatasetReader):
    """What `Results.get_dataset` returns. Each index is imported and built on first use."""

    @cached_property
    def search_index(self) -> WarehouseSearchIndex:
        """The items, by id and by title."""
        from starwise.profiles.search_index import WarehouseSearchIndex

        # A bound method would form a reference cycle, and delay closing the connection.
        return WarehouseSearchIndex(partial(open_cursor, self._connection), self.name)

    @cached_property
    def matcher(self) -> ItemMatcher:
        """The matcher of imported rows to this catalog."""
        from starwise.profiles.matching import ItemMatcher

        return ItemMatcher(self.search_index, self.info.kind, self.info.is_simulated)

    def get_item(self, item_id: str) -> Item:
        """Return the item with `item_id`. Raises `InputError` if there is none."""
        return self.search_index.get_item(item_id)

    def find_item(self, query: str) -> Item:
        """Return the one item that `query`, a title or `id:ITEM_ID`, names; or `InputError`."""
        from starwise.profiles.search import find_item

        return find_item(self.search_index, query)
