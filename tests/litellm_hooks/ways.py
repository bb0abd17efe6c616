"""Every way to ask a Router, with one shape of answer."""

import inspect
import json
from dataclasses import dataclass, field

WEATHER = {"type": "object", "properties": {"city": {"type": "string"}}}


@dataclass
class Answer:
    text: str = ""
    items: list = field(default_factory=list)
    response: object = None

    @property
    def hidden(self):
        response = self.response
        return response["_hidden_params"] if type(response) is dict else response._hidden_params

    @property
    def route(self):
        return self.hidden["routing"]["route"]

    @property
    def attempts(self):
        return self.hidden["routing"]["attempts"]


@dataclass(frozen=True)
class Way:
    method: str
    stream: bool

    def __str__(self):
        return self.method + ("-stream" if self.stream else "")

    @property
    def api(self):
        return next(a for a in ("completion", "responses", "messages") if a in self.method)

    def request(self, prompt="hi", tools=False):
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        if self.api == "completion":
            tool = {"type": "function", "function": {"name": "weather", "parameters": WEATHER}}
            request = {"messages": messages}
        elif self.api == "responses":
            tool = {"type": "function", "name": "weather", "parameters": WEATHER}
            request = {"input": messages}
        else:
            tool = {"name": "weather", "input_schema": WEATHER}
            request = {"messages": messages, "max_tokens": 100}
        return {**request, "stream": self.stream, **({"tools": [tool]} if tools else {})}

    async def open(self, router, prompt="hi", model="auto", tools=False, **options):
        response = getattr(router, self.method)(
            model=model, **self.request(prompt, tools), **options
        )
        return await response if inspect.isawaitable(response) else response

    async def ask(self, router, prompt="hi", into=None, **options):
        answer = into or Answer()
        response = answer.response = await self.open(router, prompt, **options)
        if not self.stream:
            answer.text = self._whole_text(response)
            return answer
        async for item in self.read(response):
            answer.items.append(item)
            answer.text += self.text_of(item)
        return answer

    async def read(self, stream):
        if self.method.startswith("a"):
            async for item in stream:
                yield item
        else:
            for item in stream:
                yield item

    async def close(self, stream):
        await stream.aclose() if self.method.startswith("a") else stream.close()

    def text_of(self, item):
        if self.api == "completion":
            return "".join(choice.delta.content or "" for choice in item.choices)
        if self.api == "responses":
            return item.delta if item.type == "response.output_text.delta" else ""
        lines = [line[5:] for line in item.decode().splitlines() if line.startswith("data:")]
        return "".join(json.loads(line).get("delta", {}).get("text", "") for line in lines)

    def _whole_text(self, reply):
        if self.api == "completion":
            return reply.choices[0].message.content or ""
        if self.api == "responses":
            return reply.output_text
        return "".join(block.get("text", "") for block in reply["content"])


METHODS = ("completion", "acompletion", "responses", "aresponses", "aanthropic_messages")
WAYS = [Way(method, stream) for method in METHODS for stream in (False, True)]
STREAMS = [way for way in WAYS if way.stream]
WHOLE = [way for way in WAYS if not way.stream]
CHAT = Way("acompletion", False)
