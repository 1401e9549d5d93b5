from core.jobs.events import Notice


def finish(steps):
    """Run a job or a part of one: its events, and its return value."""
    events = []
    while True:
        try:
            events.append(next(steps))
        except StopIteration as end:
            return events, end.value


def value_of(steps):
    return finish(steps)[1]


def of_kind(events, kind):
    return [event for event in events if isinstance(event, kind)]


def last(job, kind):
    return of_kind(job, kind)[-1]


def notices(events):
    return " | ".join(event.text for event in of_kind(events, Notice))
