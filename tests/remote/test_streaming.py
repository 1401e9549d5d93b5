from core.decoding.requests import GenerateRequest
from core.decoding.results import Generated
from core.decoding.strategies import DEFAULT_STRATEGIES, parse_strategy
from core.jobs.serialising import from_bytes, to_bytes
from core.remote.streaming import made_whole, only_news


def test_a_steps_message_does_not_grow_with_the_text_and_gives_the_same_event(tiny):
    strategies = (*DEFAULT_STRATEGIES, parse_strategy("contrastive"))
    request = GenerateRequest(str(tiny("gpt2")), "the train", strategies, 40, 40, trees=True)
    whole = [to_bytes(each.columns) for each in request.run() if isinstance(each, Generated)]
    sent = [to_bytes(each) for each in only_news(request.run()) if isinstance(each, Generated)]
    assert [to_bytes(each.columns) for each in made_whole(from_bytes(each) for each in sent)] == whole
    assert len(sent[-2]) < len(whole[-2]) / 8
