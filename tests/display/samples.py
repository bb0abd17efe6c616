from langchain_core.embeddings import Embeddings

from langchain_routing import FailoverAttempt, FailureKind, Route, SemanticRoutingChatModel
from tests.fakes import says


class Words(Embeddings):
    """A dimension for each word, so that cosines can be worked out on paper."""

    def __init__(self):
        self.seen = {}

    def embed_query(self, text):
        vector = [0.0] * 1024
        for word in text.split():
            vector[self.seen.setdefault(word, len(self.seen))] += 1
        return vector

    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))


def semantic(examples, **settings):
    model = says("up")
    routes = [Route(name, model, texts) for name, texts in examples.items()]
    return SemanticRoutingChatModel(routes, default=model, embeddings=Words(), **settings)


def many_routes(count=200):
    router = semantic({f"route-{n}": [f"a{n} b{n}", f"a{n} c{n}"] for n in range(count)})
    labelled = [(f"a{n} b{n}", f"route-{n}") for n in range(count)]
    labelled += [(f"a{n} b{n}", f"route-{count - 1 - n % 9}") for n in range(30)]
    return router, [*labelled, ("nothing alike", None)]


def many_attempts(count=1000, routes=200):
    return [
        FailoverAttempt(
            f"route-{n % routes}",
            None,
            0.2,
            response_completed=n % 97 != 96,
            kind=FailureKind.OUTAGE if n % 97 == 96 else None,
            started_at=1.7e9 + n / 10,
        )
        for n in range(count)
    ]
