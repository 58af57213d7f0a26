import json

from retentive.adapters import address_of, reopen


def test_a_reopened_memory_masks_as_the_saved_one_did_whatever_was_opened_since(open_memory):
    memory = open_memory(redact=[r"(?i)badge-\d+"])
    address = address_of(memory.bind(project="p"))
    careless = open_memory(redact=False)
    secret, masked = "BADGE-77, password=hunter22", "[REDACTED], password=[REDACTED]"

    assert reopen(address).remember(secret).text == masked
    memory.close()
    with reopen(address) as restored:
        assert restored.remember(secret, scope="project").text == masked
    assert reopen(address_of(careless)).remember(secret).text == secret
    assert json.loads(json.dumps(address))["user"] == "ada"
