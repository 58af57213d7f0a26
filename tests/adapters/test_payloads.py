import json

from hypothesis import given
from hypothesis import strategies as st

from retentive.adapters import packed, payload_text, unpacked

payloads = st.recursive(
    st.none() | st.integers() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)


@given(payloads)
def test_a_payload_survives_json_with_its_bytes(payload):
    assert unpacked(json.loads(json.dumps(packed(payload)))) == payload


def test_the_text_of_a_result_has_no_ids_media_or_encrypted_parts():
    pdf = {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="}
    result = {
        "tool_use_id": "s1",
        "title": "Tides",
        "encrypted_content": "Zm9v",
        "pages": [pdf, bytes(range(99)), "At noon"],
    }
    assert payload_text(result) == "Tides\nAt noon"
