"""mypy checks this against the installed package. Each ignored line must be an error."""

import feedlog


def blocking(log: feedlog.Log) -> list[str]:
    for chunk in log.feed("orders").consume_chunks("mailer"):
        chunk[0].json_text.upper()
    log.feed("orders").read(subjects="a")  # type: ignore[call-arg]
    return log.feed("orders").append({"type": "a"}).ids


async def awaited() -> list[str]:
    async with await feedlog.aio.open("shop.feedlog", access="write") as log:
        async for event in log.feed("orders").read(subject="a"):
            event.json_text.upper()
        await log.feed("orders").trim(keep="all")  # type: ignore[arg-type]
        return (await log.feed("orders").append({"type": "a"})).ids
