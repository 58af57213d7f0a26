"""Makes a shop's support transcripts, whose results list many orders, items and variants with ten-digit ids.

python benchmarks/shop.py shop.jsonl && python benchmarks/compaction.py shop.jsonl
"""

import json
import random
import sys
from pathlib import Path

PRODUCTS = ["Kettle", "Desk Lamp", "Backpack", "Keyboard", "Tent", "Headphones", "Office Chair", "Bicycle", "Watch"]
OPTIONS = {
    "color": ["black", "white", "navy", "olive", "red", "silver"],
    "size": ["small", "medium", "large", "extra large"],
    "material": ["steel", "glass", "nylon", "bamboo", "leather"],
    "power": ["battery", "USB", "mains"],
}


class Conversation:
    def __init__(self, seed):
        self.random, self.messages = random.Random(seed), []
        self.products = [self.product(name) for name in PRODUCTS]

    def number(self, digits):
        return str(self.random.randrange(10 ** (digits - 1), 10**digits))

    def product(self, name):
        options, variants = self.random.sample(sorted(OPTIONS), 3), {}
        for id in (self.number(10) for _ in range(self.random.randint(6, 20))):
            chosen = {option: self.random.choice(OPTIONS[option]) for option in options}
            price = round(self.random.uniform(20, 400), 2)
            variants[id] = {"item_id": id, "options": chosen, "available": self.random.random() < 0.7, "price": price}
        return {"name": name, "product_id": self.number(10), "variants": variants}

    def order(self, user, payment):
        items = []
        for product in self.random.sample(self.products, self.random.randint(1, 5)):
            variant = self.random.choice(list(product["variants"].values()))
            items.append({"name": product["name"], "product_id": product["product_id"]} | variant)
            del items[-1]["available"]
        return {
            "order_id": f"#W{self.number(7)}",
            "user_id": user,
            "address": {"street": f"{self.number(3)} Mill Lane", "city": "Leeds", "zip": self.number(5)},
            "items": items,
            "fulfillments": [{"tracking_id": [self.number(12)], "item_ids": [item["item_id"] for item in items]}],
            "status": self.random.choice(["delivered", "pending", "processed"]),
            "payments": [{"amount": round(sum(item["price"] for item in items), 2), "payment_method_id": payment}],
        }

    def say(self, role, text):
        self.messages.append({"role": role, "content": text})

    def call(self, name, result, **arguments):
        id, function = f"c{len(self.messages)}", {"name": name, "arguments": json.dumps(arguments)}
        self.messages.append({"role": "assistant", "content": None, "tool_calls": [{"id": id, "function": function}]})
        self.messages.append({"role": "tool", "tool_call_id": id, "content": json.dumps(result)})

    def play(self):
        user, cards = (
            f"customer_{self.number(4)}",
            [f"{kind}_{self.number(7)}" for kind in ("credit_card", "gift_card")],
        )
        orders = [self.order(user, cards[0]) for _ in range(self.random.randint(2, 6))]
        self.say("user", "Hello, I'd like to exchange a few things that I bought, but I don't have the order numbers.")
        self.say("assistant", "I can help with that. What is your customer id?")
        self.say("user", f"It's {user}.")
        methods = {card: {"source": card.rpartition("_")[0], "id": card} for card in cards}
        profile = {"user_id": user, "payment_methods": methods, "orders": [each["order_id"] for each in orders]}
        self.call("get_user_details", profile, user_id=user)
        for order in orders:
            self.call("get_order_details", order, order_id=order["order_id"])
        for order in self.random.sample(orders, 2):
            self.exchange(order, self.random.choice(cards))
        self.say("assistant", "Is there anything else?")
        return self.messages

    def exchange(self, order, card):
        items, wanted = self.random.sample(order["items"], min(len(order["items"]), self.random.randint(1, 2))), []
        self.say("assistant", "Which items would you like to exchange?")
        self.say("user", f"The {' and the '.join(item['name'].lower() for item in items)}. What else do you have?")
        for item in items:
            product = next(each for each in self.products if each["product_id"] == item["product_id"])
            self.call("get_product_details", product, product_id=product["product_id"])
            wanted.append(self.random.choice(list(product["variants"].values())))
        # The assistant does not repeat the ids, so only the results hold them.
        offers = "; ".join(f"{', '.join(each['options'].values())} for ${each['price']}" for each in wanted)
        self.say("assistant", f"The closest matches are: {offers}. Shall I go ahead, and how will you pay?")
        self.say("user", f"Yes please, with my {card.rpartition('_')[0].replace('_', ' ')}.")
        ids = {"item_ids": [each["item_id"] for each in items], "new_item_ids": [each["item_id"] for each in wanted]}
        done = order | {"status": "exchange requested"}
        self.call("exchange_items", done, order_id=order["order_id"], payment_method_id=card, **ids)


def transcripts(count=40, first_seed=0):
    return [Conversation(seed).play() for seed in range(first_seed, first_seed + count)]


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("".join(json.dumps({"messages": each}) + "\n" for each in transcripts()))
