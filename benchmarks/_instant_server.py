"""A model that answers at once: it calls each tool that it is given, one a round, then replies."""

from benchmarks._chat import Answer, Request, serve

REPLY = "Your flight was cancelled. I can look for another one."


def _answer(request: Request) -> Answer:
    called = sum(message["role"] == "tool" for message in request["messages"])
    for tool in request["tools"][called:]:
        return Answer(calls=[(tool["function"]["name"], "{}")])
    return Answer(REPLY)


if __name__ == "__main__":
    serve(_answer)
