"""Loads a model, and turns each request into work for it."""

import copy
import sys
import zlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import transformers

from pytest_evalbench.models.base import CAP_NAMES, Fault, Request
from pytest_evalbench.models.endpoint.rules import OVER_WINDOW
from pytest_evalbench.models.local.batch import Batch
from pytest_evalbench.models.local.generation import Generation, decoding_rules
from pytest_evalbench.models.local.hardware import placement, speed_up
from pytest_evalbench.models.local.markers import Decoder
from pytest_evalbench.models.local.network import Network
from pytest_evalbench.models.local.tools import ToolSupport
from pytest_evalbench.models.tool_calls import as_chat_tool
from pytest_evalbench.records import Reply
from pytest_evalbench.records.reply import TokenLogprobs

_VERDICT_LEAD_IN = "My final verdict is:"
_PICKED_LABEL_NOTE = "wrote no verdict, so the likeliest label was taken"
_DEFAULT_WINDOW = 2**17  # in tokens, for a model that does not state its context window


class LocalModel:
    """A chat model from a Hugging Face repository or a folder, run in this process."""

    def __init__(self, source: str) -> None:
        transformers.utils.logging.set_verbosity_error()
        if not sys.stderr.isatty():
            transformers.utils.logging.disable_progress_bar()
        self._source = source
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        if not self._tokenizer.chat_template:
            raise ValueError("it has no chat template; use an instruction-tuned model")
        self._decoder = Decoder(self._tokenizer)
        model = self._model = _load(source)
        speed_up(self._model)
        text_config = model.config.get_text_config()
        self._window = getattr(text_config, "max_position_embeddings", None) or _DEFAULT_WINDOW
        self._network = Network(self._model)
        self._tool_support = ToolSupport(self._tokenizer, model.config)
        self._batch = Batch(self._network)

    async def complete(self, request: Request) -> Reply:
        return await self._batch.run(partial(self._begin, request), request.timeout)

    async def close(self) -> None:
        await self._batch.close()

    def _begin(self, request: Request) -> Reply | Generation:
        """Returns a generation for the batch or, if it cannot be batched, the finished reply."""
        options = dict(request.parameters)
        tools = [as_chat_tool(tool) for tool in options.pop("tools", ())] or None
        template_options = options.pop("chat_template_kwargs", {})
        likeliest = options.pop("top_logprobs", 1)
        likeliest = likeliest if options.pop("logprobs", False) else 0
        options.pop("stream", None)
        for name in options.keys() & {"response_format", "tool_choice"}:
            raise Fault("rejected", f"a model in this process takes no {name}", advice="Serve it")
        prompt = self._tokenizer.apply_chat_template(
            self._tool_support.messages_for_template(request.messages, tools),
            tools=tools,
            add_generation_prompt=True,
            tokenize=False,
            **template_options,
        )
        if request.choices:
            return self._pick_likeliest(prompt, request.choices)

        # Seeded by the question, so that neither the order nor the worker changes a reply.
        user_seed = options.pop("seed", 0)
        if request.repeat > 1:
            user_seed = f"{user_seed} sample {request.repeat}"
        seed = zlib.crc32(f"{user_seed} {request.attempt} {prompt}".encode())
        tokens = self._encode(prompt)
        arguments = self._generate_arguments(tokens, options)
        cap = arguments["max_new_tokens"]
        make_reply = partial(self._make_reply, prompt, tokens.shape[1], cap, tools, likeliest)
        if self._network.can_batch:
            rules = decoding_rules(self._model, tokens, arguments)
            if rules is not None:
                return Generation(tokens, rules, seed, make_reply)

        torch.manual_seed(seed)
        sequences = self._model.generate(tokens, **arguments)
        return make_reply(sequences[0].tolist())

    def _generate_arguments(self, tokens: Any, options: dict[str, Any]) -> dict[str, Any]:
        """Returns a request's parameters as `generate` takes them."""
        arguments = dict(options)
        caps = []
        for name in CAP_NAMES:
            if name in arguments:
                caps.append(arguments.pop(name))
        caps.append(self._window - tokens.shape[1])
        arguments["max_new_tokens"] = int(min(caps))

        temperature = arguments.pop("temperature", None)
        if temperature:
            arguments["do_sample"] = True
            arguments["temperature"] = float(temperature)
        elif temperature is not None:
            arguments["do_sample"] = False

        # Stop strings become a criterion, because `generate` gives a custom loop no tokenizer.
        default_stop = arguments.get("stop_strings", self._model.generation_config.stop_strings)
        stop = arguments.pop("stop", default_stop)
        criteria = []
        if stop:
            criteria.append(transformers.StopStringCriteria(self._tokenizer, stop))
        arguments["stop_strings"] = None
        arguments["stopping_criteria"] = criteria

        arguments["attention_mask"] = torch.ones_like(tokens)
        arguments["tokenizer"] = self._tokenizer
        return arguments

    def _make_reply(
        self,
        prompt: str,
        prompt_length: int,
        cap: int,
        tools: Any,
        likeliest: int,
        tokens: list[int],
    ) -> Reply:
        written = tokens[prompt_length:]
        reply = Reply(
            self._decoder.text(prompt, written),
            finish_reason="length" if len(written) >= cap else "stop",
            served=self._source,
            input_tokens=prompt_length,
            output_tokens=len(written),
            logprobs=self._logprobs(tokens, prompt_length, likeliest) if likeliest else (),
        )
        return self._tool_support.with_calls(reply, prompt, written, tools) if tools else reply

    def _logprobs(self, tokens: list[int], start: int, count: int) -> tuple[TokenLogprobs, ...]:
        """Reads the whole text once more, so that the figures do not depend on the batch."""
        with torch.inference_mode():
            logits = self._model(torch.tensor([tokens], device=self._model.device)).logits
        values, ids = logits[0, start - 1 : -1].float().log_softmax(-1).topk(count)
        found = []
        for token, likeliest, figures in zip(
            tokens[start:], ids.tolist(), values.tolist(), strict=True
        ):
            names = map(self._token_name, likeliest)
            top = {name: round(figure, 6) for name, figure in zip(names, figures, strict=True)}
            found.append((self._token_name(token), top))
        return tuple(found)

    def _token_name(self, token: int) -> str:
        text: str = self._tokenizer.decode([token])
        return self._tokenizer.convert_ids_to_tokens(token) if "\ufffd" in text else text

    def _pick_likeliest(self, prompt: str, choices: Sequence[str]) -> Reply:
        """Returns a reply that names the choice which the model would most likely write."""
        tokens = self._encode(prompt + _VERDICT_LEAD_IN)
        # The last token is left out of the cache, since its logits predict a label's first token.
        _, cache = self._network.read(tokens[:, :-1])

        def log_likelihood(choice: str) -> float:
            label = self._encode(f" {choice}")
            inputs = torch.cat([tokens[:, -1:], label[:, :-1]], dim=1)
            logits = self._network.read_more(inputs, copy.deepcopy(cache))
            log_probabilities = logits.float().log_softmax(-1)
            of_label_tokens = log_probabilities.gather(-1, label[..., None])
            return float(of_label_tokens.sum())

        likeliest = max(choices, key=log_likelihood)
        return Reply(
            f"{_VERDICT_LEAD_IN} {likeliest}",
            finish_reason="stop",
            served=self._source,
            input_tokens=tokens.shape[1],
            output_tokens=0,
            deviations=(_PICKED_LABEL_NOTE,),
        )

    def _encode(self, text: str) -> Any:
        """Returns the text's tokens. Raises `Fault` if they leave no room for a reply."""
        tokens = self._tokenizer(text, add_special_tokens=False, return_tensors="pt").input_ids
        if tokens.shape[1] >= self._window:
            detail = f"{tokens.shape[1]} tokens, and the model takes {self._window}"
            raise Fault("rejected", OVER_WINDOW, detail)
        return tokens.to(self._model.device)


def _load(source: str) -> Any:
    config = transformers.AutoConfig.from_pretrained(source)
    loader = transformers.AutoModelForCausalLM
    # Some chat models, such as Mistral 3, are known only as models that take images too.
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        loader = transformers.AutoModelForImageTextToText
    return loader.from_pretrained(source, **placement()).eval()
