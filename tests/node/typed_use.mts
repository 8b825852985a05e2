// The compiler checks this against the installed package.

import { open, type Receipt } from "feedlog";

const orders = (await open("shop.feedlog")).feed("orders");
export const receipt: Receipt = await orders.append({ type: "a" }, { ifNoneAfter: "0-0" });
for await (const event of orders.consume<{ total: number }>("mailer")) event.data.total.toFixed(2);

// @ts-expect-error An event needs a type.
await orders.append({ subject: "1042" });
// @ts-expect-error The option is misspelled.
orders.read({ subjects: "1042" });
