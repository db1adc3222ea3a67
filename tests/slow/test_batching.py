"""What batching must leave as it was: each reply is held to `generate` on its prompt alone."""

import asyncio
import threading
import zlib
from dataclasses import replace

import pytest

from pytest_evalbench.models.base import Fault, Request, timeout_fault

pytestmark = pytest.mark.real_model
REAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = ["Say hi.", "Name three rivers. " * 9, "What is 2 + 2?", "Write a poem about rain."]
SIZES = {
    "vocab_size": 49200,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "initializer_range": 0.3,  # large enough for every token of the context to matter
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 2,
}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [8.0] * 4}
WINDOWS = {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
ARCHITECTURES = {  # whether it is batched, and its configuration
    "gpt2": (True, {}),
    "qwen3": (True, {"head_dim": 8}),
    "mistral": (True, {"sliding_window": 8}),
    "gemma2": (True, {"head_dim": 8, **WINDOWS}),
    "gemma3_text": (True, {"head_dim": 8, **WINDOWS}),
    "gpt_oss": (True, {"head_dim": 8, "num_local_experts": 4, **WINDOWS}),
    "phi3": (False, {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 64}),
    "bloom": (False, {}),
    "lfm2": (False, {"layer_types": ["conv", "full_attention"]}),
    "mamba": (False, {}),
}


@pytest.fixture(scope="module")
def tokenizer():
    import transformers

    return transformers.AutoTokenizer.from_pretrained(REAL)


@pytest.fixture(scope="module")
def build(tmp_path_factory, tokenizer):
    """Saves a tiny model with random weights, and gives its folder."""
    import torch
    import transformers

    def build(kind="llama", generation=None, tokenizer=tokenizer, **config):
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, **SIZES | config)
        model = transformers.AutoModelForCausalLM.from_config(config)
        model.generation_config.update(**generation or {})
        model.save_pretrained(folder := tmp_path_factory.mktemp(kind))
        tokenizer.save_pretrained(folder)
        return str(folder)

    return build


@pytest.fixture(scope="module")
def tiny(build):
    return build()


class Watched:
    """A `LocalModel` whose steps are noted, and that starts once all requests are sent."""

    def __init__(self, source):
        from pytest_evalbench.models.local import LocalModel

        self.model, self.sizes, self.before_step = LocalModel(source), [], lambda texts: None
        self.network, self._all_sent = self.model._network, threading.Event()
        read, step = self.network.read, self.network.step

        def held_read(tokens):
            self._all_sent.wait()
            return read(tokens)

        def noted_step(texts, caches):
            self.before_step(texts)
            self.sizes.append(len(texts))
            return step(texts, caches)

        self.network.read, self.network.step = held_read, noted_step

    async def send(self, requests):
        self._all_sent.clear()
        tasks = [asyncio.create_task(self.model.complete(each)) for each in requests]
        await asyncio.sleep(0)
        self._all_sent.set()
        return tasks

    def ask(self, requests):
        async def ask():
            try:
                return await asyncio.gather(*await self.send(requests), return_exceptions=True)
            finally:
                await self.model.close()

        return asyncio.run(ask())

    def texts(self, requests):
        return [reply.text for reply in self.ask(requests)]


@pytest.fixture
def watched(tiny, monkeypatch):
    """By its clock, each step takes one second."""
    watched = Watched(tiny)
    monkeypatch.setattr("pytest_evalbench.models.local.batch.monotonic", watched.sizes.__len__)
    return watched


def request(prompt="Say hi.", **parameters):
    parameters = {"temperature": 0, "max_tokens": 12} | parameters
    return Request([{"role": "user", "content": prompt}], parameters)


def alone(source, requests):
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    texts = []
    for each in requests:
        options = dict(each.parameters)
        chat = tokenizer.apply_chat_template(
            each.messages, add_generation_prompt=True, tokenize=False
        )
        given = tokenizer(chat, add_special_tokens=False, return_tensors="pt")
        options["max_new_tokens"] = options.pop("max_tokens")
        options["stop_strings"] = options.pop("stop", None)
        if (temperature := options.pop("temperature")) is not None:
            options |= {"do_sample": temperature > 0, "temperature": temperature or 1.0}
        torch.manual_seed(zlib.crc32(f"{options.pop('seed', 0)} {each.attempt} {chat}".encode()))
        written = model.generate(**given, tokenizer=tokenizer, **options)
        texts.append(tokenizer.decode(written[0, given.input_ids.shape[1] :], True))
    return texts


def test_a_real_model_answers_and_judges_in_one_batch():
    requests = [request(prompt) for prompt in PROMPTS]
    requests += [
        request("What is the capital of France? Answer in one word.", max_tokens=30),
        request("Name three rivers.", temperature=0.8, top_p=0.9),
        request("Name three rivers.", max_tokens=30, stop=["river", "1."]),
    ]
    pick = replace(request("Is the sky blue?"), choices=["qzx vvk", "yes", "jjq wwz"])
    real = Watched(REAL)
    *replies, picked = real.ask([*requests, pick])
    assert [reply.text for reply in replies] == alone(REAL, requests)
    assert [replies[n].finish_reason for n in (3, 4, 6)] == ["length", "stop", "stop"]
    assert (picked.text, picked.output_tokens) == ("My final verdict is: yes", 0)
    assert max(real.sizes) == len(requests)


def test_options_hold_for_each_reply_whatever_its_neighbours_and_the_order(watched, tiny):
    requests = [request(prompt, temperature=0.9) for prompt in PROMPTS]
    requests += [
        request(temperature=0.9, seed=7),
        replace(request(temperature=0.9), attempt=2),
        request(temperature=1.5, top_k=3, max_tokens=5),
        request(temperature=0.7, top_p=0.5, min_p=0.1),
        request(repetition_penalty=0.2),
        request(no_repeat_ngram_size=1, max_tokens=20),
        request(guidance_scale=3.0),
        request(num_beams=3),
        request(stop="e"),
    ]
    expected = alone(tiny, requests)
    assert len(set(expected)) == len(expected)
    assert watched.texts(requests) == expected
    assert watched.texts(requests[::-1]) == expected[::-1]
    assert watched.texts(requests[4:5]) == expected[4:5]


def test_the_models_own_generation_config_holds(build):
    source = build(generation={"do_sample": True, "top_k": 4, "repetition_penalty": 0.5})
    requests = [request(temperature=None), request(temperature=0), request(temperature=2.0)]
    assert Watched(source).texts(requests) == alone(source, requests)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_an_architecture_is_batched_or_else_left_to_generate(build, kind):
    batched, config = ARCHITECTURES[kind]
    watched = Watched(source := build(kind, **config))
    requests = [request(prompt, temperature=0.5, max_tokens=16) for prompt in PROMPTS]
    assert watched.texts(requests) == alone(source, requests)
    assert max(watched.sizes, default=0) == len(requests) * batched


def test_a_freed_place_is_filled_at_once(watched, monkeypatch):
    monkeypatch.setattr("pytest_evalbench.models.local.batch._MAX_PLACES", 2)
    watched.model._batch._places = 2
    watched.ask([request(max_tokens=cap) for cap in (10, 4, 4, 4)])
    assert watched.sizes == [2] * 9


def test_a_bad_request_fails_alone(watched, tiny):
    bad = [request("word " * 600), request(nonsense=1), Request([{"role": "user"}], {})]
    bad.append(request(temperature=1e-45))  # its probabilities are not numbers
    first, *faults, last = watched.ask([request(), *bad, request()])
    assert [first.text, last.text] == alone(tiny, [request()]) * 2
    assert [fault.kind for fault in faults] == ["rejected"] * 4
    assert faults[0].cause == "the prompt is over the context window"


def test_a_reply_that_breaks_the_shared_step_fails_alone(watched, tiny):
    def break_on_the_long_one(texts):
        if any(text.shape[1] > 60 for text in texts):
            raise IndexError("index out of range")

    watched.before_step = break_on_the_long_one
    first, fault, *rest = watched.ask(requests := [request(prompt) for prompt in PROMPTS])
    assert fault.cause == "generation raised IndexError"
    assert [reply.text for reply in (first, *rest)] == alone(tiny, requests[:1] + requests[2:])


def test_waiting_for_a_place_is_neither_timeout_nor_latency(watched):
    watched.network.token_capacity = 1
    replies = watched.ask([replace(request(), timeout=12)] * 4)
    assert ([reply.latency for reply in replies], max(watched.sizes)) == ([11] * 4, 1)


def test_a_reply_is_charged_only_its_share_of_the_batch(watched):
    hurried = replace(request(), timeout=4)
    assert [reply.latency for reply in watched.ask([hurried] * 4)] == [11] * 4
    fault, reply = watched.ask([hurried, request()])
    assert (vars(fault), reply.output_tokens) == (vars(timeout_fault(4)), 12)


def test_unbatched_work_times_out_too(tiny):
    requests = [request(num_beams=2), replace(request(), choices=["a", "b"])]
    faults = Watched(tiny).ask([replace(each, timeout=1e-9) for each in requests])
    assert [vars(fault) for fault in faults] == [vars(timeout_fault(1e-9))] * 2


def test_cancelling_frees_the_place_by_the_next_step(watched):
    async def scenario():
        loop = asyncio.get_running_loop()
        doomed, kept = await watched.send([request(max_tokens=400), request()])

        async def cancel():
            doomed.cancel()
            await asyncio.wait([doomed])

        watched.before_step = lambda _: asyncio.run_coroutine_threadsafe(cancel(), loop).result()
        await kept
        await watched.model.close()

    asyncio.run(scenario())
    assert watched.sizes == [2] + [1] * 10


def test_closing_breaks_off_a_prompt_between_two_layers(watched):
    reached, closing, passed = threading.Event(), threading.Event(), []
    first, second = watched.model._model.model.layers
    first.register_forward_hook(lambda *_: (reached.set(), closing.wait(), None)[-1])
    second.register_forward_hook(lambda *_: passed.append(True))

    async def scenario():
        tasks = await watched.send([request(), request()])
        reached.wait()
        asyncio.get_running_loop().call_soon(closing.set)
        await watched.model.close()
        return await asyncio.gather(*tasks, return_exceptions=True)

    assert [type(outcome) for outcome in asyncio.run(scenario())] == [Fault, Fault]
    assert passed == []


def test_the_batch_keeps_within_its_memory(watched):
    (reply,) = watched.ask([request()])
    watched.network.token_capacity = 3.5 * (reply.input_tokens + 12)
    assert watched.texts([request()] * 8) == [reply.text] * 8
    assert max(watched.sizes) == 3


@pytest.mark.parametrize("device", ["cpu", "accelerator"])
def test_running_out_of_memory_shrinks_the_batch(watched, tiny, device):
    import torch

    def run_out(layer, given, _):
        rows, tokens, _ = given[0].shape
        if (rows > 2 and len(watched.sizes) > 3) or tokens > 200:
            if device == "accelerator":
                raise torch.OutOfMemoryError
            torch.empty(2**60, dtype=torch.uint8)

    watched.model._model.model.layers[0].register_forward_hook(run_out)
    requests = [request(prompt, temperature=0.9) for prompt in PROMPTS * 2]
    expected = alone(tiny, requests)
    assert watched.texts(requests) == expected
    assert watched.sizes[:6] == [8, 8, 8, 8, 4, 2]
    first, fault, last = watched.ask([requests[0], request("word " * 300), requests[1]])
    assert ([first.text, last.text], fault.cause[:13]) == (expected[:2], "out of memory")


def test_reasoning_markers_reach_the_caller(build):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(REAL)
    harmony = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final"
    special = ["<think>", "</think>", "[THINK]", "[/THINK]"]
    special += ["<|channel|>", "<|message|>", "<|start|>", "<|end|>"]
    tokenizer.add_tokens(special, special_tokens=True)
    tokenizer.chat_template += "{{ opening }}"

    def scripted(text, **template):
        tokens = tokenizer.encode(f"{text}<|im_end|>")
        bias = [[tokens[: n + 1], 100.0 * (n + 1)] for n in range(len(tokens))]
        return request(sequence_bias=bias, max_tokens=30, chat_template_kwargs=template)

    texts = ["<think>Hm.</think>Hi", "[THINK]Hm.[/THINK]Hi", harmony]
    requests = [*map(scripted, texts), scripted("Hm.</think>Hi", opening="<think>\n")]
    requests.append(scripted("Hi", opening="<think>\n\n</think>\n\n"))
    written = Watched(build(tokenizer=tokenizer)).texts(requests)
    assert written == [*texts, "<think>\nHm.</think>Hi", "Hi"]


WEATHER = [{"type": "function", "function": {"name": "weather"}}]


def test_a_model_without_a_parser_refuses_tools(build):
    from pytest_evalbench.models.local import LocalModel

    request = Request([{"role": "user", "content": "Hi"}], {"tools": WEATHER, "max_tokens": 2})
    with pytest.raises(Fault, match="cannot take tools"):
        asyncio.run(LocalModel(build()).complete(request))


def test_a_model_with_a_parser_is_given_tools_and_its_calls_are_read(build):
    """The model has random weights, so it is held to the one reply that it should write."""
    import transformers

    from pytest_evalbench.models.local import LocalModel

    tokenizer = transformers.AutoTokenizer.from_pretrained(REAL)
    tokenizer.chat_template = "{{ tools | tojson }}" + tokenizer.chat_template
    call = 'Sure.<tool_call>{"name": "weather", "arguments": {"city": "Oslo"}}</tool_call>'
    written = tokenizer.encode(f"{call}<|im_end|>")
    messages = [{"role": "user", "content": "Hi"}]
    prompt = tokenizer.apply_chat_template(messages, tools=WEATHER, add_generation_prompt=True)
    start = len(prompt["input_ids"])
    forced = {"prefix_allowed_tokens_fn": lambda _, tokens: [written[len(tokens) - start]]}
    model = LocalModel(build("qwen3", tokenizer=tokenizer, head_dim=8))
    reply = asyncio.run(model.complete(Request(messages, {"tools": WEATHER, **forced})))
    assert (reply.text, reply.input_tokens) == ("Sure.", start)
    assert [str(call) for call in reply.tool_calls] == ['weather({"city": "Oslo"})']


def test_a_chat_model_that_also_takes_images_loads(tmp_path, tokenizer, evaluate):
    import transformers

    vision = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "head_dim": 8}
    config = transformers.Mistral3Config(
        text_config={"model_type": "mistral", "head_dim": 8, **SIZES},
        vision_config={"model_type": "pixtral", "intermediate_size": 16, **vision},
    )
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    (tmp_path / "cases.csv").write_text("prompt,regex\nHello.,.\n")
    options = {"cases": {"c": tmp_path / "cases.csv"}, "generation_config": {"max_tokens": 5}}
    assert evaluate(model=f"hf:{tmp_path}", **options).passed


@pytest.mark.parametrize(
    ("worker", "workers", "gpus", "own"),
    [(0, 1, 2, [0, 1]), (1, 2, 4, [1, 3]), (1, 2, 1, [0]), (3, 4, 2, [1])],
)
def test_workers_divide_up_the_gpus(monkeypatch, worker, workers, gpus, own):
    from pytest_evalbench.models.local.hardware import own_gpus

    monkeypatch.setenv("PYTEST_XDIST_WORKER", f"gw{worker}")
    monkeypatch.setenv("PYTEST_XDIST_WORKER_COUNT", str(workers))
    assert own_gpus(gpus) == own
