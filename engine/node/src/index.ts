/**
 * A durable event feed in one file.
 *
 *     const log = await open("shop.feedlog");
 *     const orders = log.feed("orders");
 *     await orders.append({ type: "order.placed", subject: "1042", data: { total: 19.99 } });
 *     for await (const event of orders.consume("mailer")) console.log(event.id, event.data);
 */

export { FeedlogError, GapError, PermanentFailure, type ErrorCode } from "./errors";
export { Feed } from "./feed";
export { Group } from "./group";
export { Log, open, verify } from "./log";
export { Events } from "./reading";
export { Transaction } from "./transaction";
export type * from "./types";
