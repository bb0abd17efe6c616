"""A replica in a process of its own: reads a session id on each line, and prints the attempts."""

import sys

from langchain_openai import ChatOpenAI

from langchain_routing import RedisStore, Route, policies
from tests.policies.helpers import route, router, session

redis_url, provider_url = sys.argv[1:]
first = ChatOpenAI(model="gpt-4o-mini", base_url=f"{provider_url}/v1", api_key="loopback")
store = RedisStore(redis_url, timeout=1.0)
model = router([Route("a", first), route("b")], policies.Sticky(), store=store, name="chat")
for line in sys.stdin:
    record = model.invoke("hi", session(line.strip())).response_metadata["routing"]
    print("".join(attempt["route"] for attempt in record["attempts"]), flush=True)
