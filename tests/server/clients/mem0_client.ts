// Uses a server as a program written for mem0 does.
import assert from "node:assert/strict";
import { MemoryClient } from "mem0ai";

const client = new MemoryClient({ apiKey: process.env.KEY!, host: process.env.HOST! });
const filters = { user_id: "cleo" };

await client.add([{ role: "user", content: "I am vegetarian. I live in Lisbon." }], { userId: "cleo" });
assert.equal((await client.getAll({ filters })).count, 2);

const [home] = (await client.search("Which city do I live in?", { filters, topK: 1 })).results;
assert.equal(home.memory, "I live in Lisbon.");
await client.update(home.id, { text: "I live in Porto." });
assert.equal((await client.get(home.id)).memory, "I live in Porto.");
assert.deepEqual((await client.history(home.id)).map((each) => each.event), ["ADD", "UPDATE"]);
await client.delete(home.id);
await assert.rejects(client.get(home.id));

await client.deleteAll({ userId: "cleo" });
assert.equal((await client.getAll({ filters })).count, 0);
