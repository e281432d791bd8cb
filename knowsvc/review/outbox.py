"""Which address hears of which event. A webhook is written down in the transaction that causes it."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import sqlalchemy as sa

from knowsvc.review.tables import outbox


@dataclass(frozen=True)
class Subscribers:
    """The digests of each profile's addresses, and the events that they are sent."""

    addresses: Mapping[str, Collection[str]] = field(default_factory=dict)
    events: Collection[str] = ()

    def announce(self, connection: sa.Connection, review_id: str, profile: str, event: str, occasion: str) -> None:
        """`occasion` tells this webhook from the item's others. It ends the `webhook-id`."""
        for address in self.addresses.get(profile, ()) if event in self.events else ():
            names = {"review_id": review_id, "address": address, "occasion": occasion, "event": event}
            connection.execute(sa.insert(outbox).values(**names, attempts=0, due=time.time()))


NOBODY = Subscribers()
