"""Uses a server as a program written for mem0 does. It runs in an environment of its own, which has only mem0."""

import asyncio
import sys

from mem0 import AsyncMemoryClient, MemoryClient
from mem0.exceptions import MemoryNotFoundError

host, key = sys.argv[1:]
client, ada = MemoryClient(api_key=key, host=host), {"user_id": "ada"}

said = [{"role": "user", "content": "I am vegetarian. I live in Lisbon."}, {"role": "assistant", "content": "Noted."}]
added = client.add(said, user_id="ada", metadata={"app": "chef"})["results"]
assert [each["memory"] for each in added] == ["I am vegetarian.", "I live in Lisbon."], added
client.add("I keep bees.", user_id="bob", agent_id="garden")

best = client.search("What should I cook tonight?", filters=ada)["results"][0]
assert (best["memory"], best["user_id"], best["metadata"]) == ("I am vegetarian.", "ada", {"app": "chef"}), best
page = client.get_all(filters=ada, page=1, page_size=1)
assert page["count"] == 2 and page["next"] and len(page["results"]) == 1, page

home = added[1]["id"]
client.update(home, text="I live in Porto.")
assert client.get(home)["memory"] == "I live in Porto."
assert [each["new_memory"] for each in client.history(home)] == ["I live in Lisbon.", "I live in Porto."]
client.delete(home)
try:
    client.get(home)
    sys.exit("The memory was not deleted.")
except MemoryNotFoundError:
    pass

client.delete_all(user_id="ada")
assert client.get_all(filters=ada)["count"] == 0
assert asyncio.run(AsyncMemoryClient(api_key=key, host=host).get_all(filters={"user_id": "bob"}))["count"] == 1
client.delete_all(filters={"user_id": "bob", "agent_id": "garden"})
assert client.get_all(filters={"user_id": "bob"})["count"] == 0
