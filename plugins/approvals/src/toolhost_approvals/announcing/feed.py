"""One consumer's events. Each is with one process at a time, and comes again until it is handled."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from toolhost_approvals.store.events import Event, Events
from toolhost_approvals.store.requests import PRUNING, Requests
from toolhost_store import Lease

_LONGEST_PAUSE_SECONDS = 30
_LONGEST_BACKOFF_SECONDS = 3600


@dataclass
class Delivery:
    """An event that this process is handling. A handler that works for an hour keeps it, by the lease."""

    feed: "Feed"
    event: Event
    lease: Lease

    def finish(self) -> None:
        """Note that it was handled."""
        with self.feed.changing() as events:
            events.finish(self.feed.consumer, self.event.number)

    def back_off(self) -> None:
        """Have it come again after a pause that doubles with each try, up to an hour."""
        with self.feed.changing() as events:
            events.put_off(self.feed.consumer, self.event.number, _pause(self.event, _LONGEST_BACKOFF_SECONDS))

    def release(self) -> None:
        """Let go of it. Unless it was finished, it comes again."""
        self.lease.release()


class Feed:
    """The events with some statuses, for the consumer of that name in every process."""

    def __init__(self, requests: Requests, consumer: str, statuses: Sequence[str]) -> None:
        self._requests, self.consumer, self._statuses = requests, consumer, statuses

    def take(self) -> Delivery | None:
        """Give an event that is due, if there is one. While there is none, this only reads."""
        self._requests.note_all_expiries()
        while True:
            with self._requests.store.reading() as transaction:
                events = Events(transaction)
                due, has_unseen = events.due(self.consumer), events.has_unseen(self.consumer)
            if not has_unseen:
                return next(filter(None, map(self._try, due)), None)
            with self._requests.store.writing(PRUNING) as transaction:  # No event is deleted as it is taken.
                Events(transaction).take_unseen(self.consumer, self._statuses)

    @contextmanager
    def changing(self) -> Iterator[Events]:
        """Change this consumer's deliveries."""
        with self._requests.store.writing(self.consumer) as transaction:
            yield Events(transaction)

    def _try(self, number: int) -> Delivery | None:
        lease = self._requests.store.lease(f"{self.consumer} {number}")
        if lease is None:
            return None
        delivery = None
        try:
            with self.changing() as events:
                if event := events.begin_try(self.consumer, number):
                    events.put_off(self.consumer, number, _pause(event, _LONGEST_PAUSE_SECONDS))
            delivery = Delivery(self, event, lease) if event else None
        finally:
            if delivery is None:
                lease.release()
        return delivery


def _pause(event: Event, longest: float) -> float:
    return min(float(2 ** min(event.tries - 1, 20)), longest)
