import asyncio
import inspect

import pytest

import feedlog


def run(path, scenario):
    async def main():
        async with await feedlog.aio.open(path) as log:
            await asyncio.wait_for(scenario(log.feed("orders")), 60)
    asyncio.run(main())


@pytest.mark.parametrize("name", ["Log", "Feed", "Group"])
def test_each_call_has_a_documented_form_for_asyncio(name):
    calls = [call for call in vars(getattr(feedlog, name)) if not call.startswith("_")]
    assert calls
    for call in calls:
        blocking, awaited = (getattr(getattr(module, name), call)
                             for module in (feedlog, feedlog.aio))
        assert blocking.__doc__ and awaited.__doc__
        assert inspect.signature(blocking).parameters == inspect.signature(awaited).parameters


def test_waiting_loops_leave_the_executor_free(path):
    async def scenario(feed):
        seen = asyncio.Queue()

        async def follow():
            async for event in feed.read(follow=True):
                seen.put_nowait(event["type"])

        await feed.create()
        readers = [asyncio.create_task(follow()) for _ in range(100)]
        for letter in "ab":
            await feed.append({"type": letter})
            assert [await seen.get() for _ in readers] == [letter] * len(readers)
        for reader in readers:
            reader.cancel()
        await asyncio.wait(readers)

    run(path, scenario)


def test_a_cancelled_task_leaves_its_event_for_the_next(path):
    async def scenario(feed):
        ids = (await feed.append([{"type": "a"}, {"type": "b"}])).ids
        group = feed.group("g")
        await group.configure(max_attempts=1)
        stuck = asyncio.Queue()

        async def handle(event):
            if event["type"] == "b":
                stuck.put_nowait(event)
                await asyncio.Future()

        async def consume():
            async for event in feed.consume("n"):
                await handle(event)

        for loop in consume(), group.work(handle):
            task = asyncio.create_task(loop)
            await stuck.get()
            task.cancel()
            await asyncio.wait([task])
        assert (await feed.cursor("n")).position == ids[0]
        left = []
        await group.work(left.append, follow=False)
        assert [event["type"] for event in left] == ["b"]

    run(path, scenario)


def test_a_handlers_failure_is_the_events(path):
    async def scenario(feed):
        async def handle(event):
            raise feedlog.PermanentFailure("no address")

        await feed.append({"type": "a"})
        await feed.group("g").configure(dead_letter="failed")
        await feed.group("g").work(handle, follow=False)

    run(path, scenario)
    with feedlog.open(path) as log:
        letter, = log.feed("failed").read()
        assert "no address" in letter["deadreason"]


@pytest.mark.filterwarnings("ignore:coroutine")
def test_a_coroutine_decides_on_a_gap(path):
    async def refuse(gap):
        raise gap

    async def scenario(feed):
        first = (await feed.append([{"type": "a"}] * 3)).ids[0]
        await feed.trim(keep=1)
        events = feed.read(after=first, on_gap=refuse)
        with pytest.raises(feedlog.GapError):
            await anext(aiter(events))
        with pytest.raises(TypeError, match="async for"):
            list(events)
    run(path, scenario)


def test_a_program_may_end_while_a_loop_waits_and_events_come(feed, start_script):
    feed.create()
    script = start_script("""if True:
        import asyncio, feedlog
        async def follow():
            async for _ in feedlog.open("shop.feedlog").feed("orders").read(follow=True, after="$"):
                loop.stop()
        loop = asyncio.new_event_loop()
        task = loop.create_task(follow())
        loop.run_forever()""")
    while script.poll() is None:
        feed.append({"type": "a"})
    assert script.returncode == 0
